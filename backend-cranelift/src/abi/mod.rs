//! Calling conventions: the internal one, C's, and the adapters between them.

pub mod attempt;
pub mod described;
mod from_c;
pub mod internal;
mod marshal;
mod to_c;
pub mod tracked;
pub mod variadic;

use std::sync::Arc;

use ir::{FunctionSignature, TrackedImport};

use crate::Error;
use crate::arch::psabi;
use crate::clif::{Body, Helper, Symbol, VariadicCall};
use crate::unit::{Binding, Unit};

/// Code that the back end writes by itself. It calls [`Symbol::Adapted`] where it serves many functions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Adapter {
    /// A call to C or to a routine, whose convention agrees with ours.
    Jump,
    /// A call of an import, through [`Symbol::Offered`] if that offer holds and else as one of C.
    Choice(ir::FunctionId),
    /// A call to C.
    ToC(FunctionSignature),
    /// A call to C through the context's callee.
    ToForeign(Arc<FunctionSignature>),
    /// A variadic call, to us or to C.
    Variadic(Arc<VariadicCall>),
    /// The outer entry for C.
    FromC(FunctionSignature),
    /// A function of the `whale` convention, as one of C's.
    AsC(FunctionSignature),
    /// What the runtime enters for a call whose traps are caught.
    Attempt(Arc<FunctionSignature>),
    /// Such a call, which gives a status.
    Catching(FunctionSignature),
    /// A tracked import as a function, for pointers to it.
    Tracked(TrackedImport, FunctionSignature),
    /// A checked call of the C library.
    Described(described::Import),
    /// A call from the checked C library.
    Callback(Arc<FunctionSignature>),
    /// The first call on a thread that the checked C library made.
    ThreadStart(Arc<FunctionSignature>),
    /// `free` as C calls it.
    FreeFromC,
    /// An executable's `main`, for an entry with this signature.
    Main(FunctionSignature),
    /// A constructor or destructor.
    Hook(runtime::Routine),
    /// A check, out of line.
    Check(Helper),
}

impl Adapter {
    /// The adapter that defines a symbol, and the function that it adapts.
    pub fn behind(unit: &Unit, symbol: &Symbol) -> Option<(Adapter, Symbol)> {
        let signature = |id| unit.declaration(id).signature.clone();
        Some(match *symbol {
            Symbol::Function(id) | Symbol::ZeroingUnset(id)
                if let Binding::Described(function) = unit.bindings[id] =>
            {
                let zero_unset = *symbol == Symbol::ZeroingUnset(id);
                let import = described::Import { function, signature: signature(id), zero_unset };
                match import.routine() {
                    Some(routine) => (Adapter::Jump, Symbol::Routine(routine)),
                    None => (Adapter::Described(import), Symbol::CFunction(id)),
                }
            }
            Symbol::Function(id) if unit.takes_offer(id) && !unit.is_variadic_c(id) => {
                let to_c = match signature(id) {
                    signature if psabi::agrees_with_internal(&signature) => Symbol::CFunction(id),
                    signature => Symbol::ForeignCall(signature.into()),
                };
                (Adapter::Choice(id), to_c)
            }
            Symbol::Function(id) => match (unit.bindings[id], signature(id)) {
                (Binding::Defined | Binding::Linked, _) | (_, FunctionSignature { variadic: true, .. }) => {
                    return None;
                }
                (Binding::Tracked(import), signature) => {
                    (Adapter::Tracked(import, signature), Symbol::Adapted)
                }
                (_, signature) if psabi::agrees_with_internal(&signature) => {
                    (Adapter::Jump, Symbol::CFunction(id))
                }
                (_, signature) => (Adapter::ToC(signature), Symbol::CFunction(id)),
            },
            Symbol::CEntry(id) => (Adapter::FromC(signature(id)), Symbol::Function(id)),
            Symbol::Main(id) => (Adapter::Main(signature(id)), Symbol::Function(id)),
            Symbol::AsC(id) => (Adapter::AsC(signature(id)), Symbol::Function(id)),
            Symbol::Attempt(ref signature) => (Adapter::Attempt(signature.clone()), Symbol::Adapted),
            Symbol::Catching(id) => (Adapter::Catching(signature(id)), Symbol::Function(id)),
            Symbol::CatchingEntry(id) => {
                (Adapter::FromC(attempt::catching_signature(&signature(id))), Symbol::Catching(id))
            }
            Symbol::ForeignCall(ref signature) => (Adapter::ToForeign(signature.clone()), Symbol::Adapted),
            Symbol::VariadicCall(ref call) => (Adapter::Variadic(call.clone()), Symbol::Adapted),
            Symbol::Callback(ref signature) => (Adapter::Callback(signature.clone()), Symbol::Adapted),
            Symbol::ThreadStart(ref signature) => (Adapter::ThreadStart(signature.clone()), Symbol::Adapted),
            Symbol::FreeFromC => (Adapter::FreeFromC, Symbol::Adapted),
            Symbol::Hook(routine) => (Adapter::Hook(routine), Symbol::Adapted),
            Symbol::Helper(helper) => (Adapter::Check(helper), Symbol::Adapted),
            _ => return None,
        })
    }

    /// Its Cranelift IR, for an adapter between conventions.
    pub fn body(&self, unit: &Unit) -> Result<Body, Error> {
        match self {
            Adapter::ToC(signature) => to_c::adapter(signature, false, unit.tag(signature)),
            Adapter::ToForeign(signature) => to_c::adapter(signature, true, unit.tag(signature)),
            Adapter::Variadic(call) => variadic::adapter(call),
            Adapter::FromC(signature) => from_c::entry(signature),
            Adapter::Tracked(import, signature) => Ok(tracked::adapter(*import, signature)),
            Adapter::Described(import) => Ok(described::adapter(import)),
            Adapter::Callback(signature) => Ok(described::callback(signature)),
            Adapter::ThreadStart(signature) => Ok(from_c::thread_start(signature)),
            Adapter::FreeFromC => Ok(from_c::free()),
            Adapter::Main(signature) => Ok(from_c::main(signature)),
            Adapter::AsC(signature) => Ok(internal::converter(signature)),
            Adapter::Attempt(signature) => Ok(attempt::adapter(signature)),
            Adapter::Catching(signature) => Ok(attempt::catching(signature)),
            Adapter::Hook(routine) => Ok(from_c::hook(*routine)),
            Adapter::Jump | Adapter::Choice(_) | Adapter::Check(_) => {
                Err(Error::internal("an adapter without a body"))
            }
        }
    }
}
