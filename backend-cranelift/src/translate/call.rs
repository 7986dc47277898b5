//! Calls.

use std::sync::Arc;

use cranelift_codegen::ir::{InstBuilder, Value};
use ir::{FunctionId, FunctionSignature, Type, ValueId};
use runtime::Routine;
use smallvec::smallvec;

use super::state::Translator;
use crate::abi::internal::{self, Parts};
use crate::abi::tracked;
use crate::arch::psabi::VA_LIST_SIZE;
use crate::clif::{Callee, Intrinsic, StaticFault, Symbol, VariadicCall};
use crate::unit::{Binding, Unit};

pub(super) fn signature_of<'a>(
    unit: &'a Unit,
    caller: &'a ir::Function,
    callee: ir::Callee,
) -> &'a FunctionSignature {
    match callee {
        ir::Callee::Direct(function) => &unit.declaration(function).signature,
        ir::Callee::Indirect(pointer) => {
            caller.type_of(pointer).signature().expect("the verifier allows only a fnptr here")
        }
    }
}

impl Translator<'_, '_> {
    pub(super) fn function_pointer(&mut self, function: FunctionId) -> Parts {
        let mut pointer = self.symbols([self.unit.address_of(function), Symbol::FunctionAuthority(function)]);
        if self.unit.may_be_null(function) {
            let none = self.emit.symbol(Symbol::NoAuthority);
            pointer[1] = self.emit.ins().select(pointer[0], pointer[1], none);
        }
        pointer
    }

    pub(super) fn call(
        &mut self,
        callee: ir::Callee,
        arguments: &[ValueId],
        result: Option<ValueId>,
    ) -> Parts {
        let home =
            result.filter(|&result| self.type_of(result).is_aggregate()).map(|result| self.home(result));
        let mut words: Vec<Value> = home.iter().flat_map(|home| home.words()).collect();
        for &argument in arguments {
            internal::flatten(&mut self.emit, &self.values[argument], &mut words);
        }
        self.mark(StaticFault::None);
        let results = match callee {
            ir::Callee::Direct(function) if self.unit.may_be_null(function) => {
                let signature = Arc::new(self.unit.declaration(function).signature.clone());
                let pointer = self.function_pointer(function);
                self.call_through(&signature, &pointer, arguments, &words)
            }
            ir::Callee::Direct(function) => match &self.unit.declaration(function).signature {
                signature if signature.variadic => {
                    let callee = match self.unit.bindings[function] {
                        Binding::Described(_) => smallvec![self.emit.symbol(self.described(function))],
                        _ => self.function_pointer(function),
                    };
                    self.call_variadic(signature, &callee, arguments, &words)
                }
                signature => self.call_direct(function, signature, &words),
            },
            ir::Callee::Indirect(callee) => match (self.type_of(callee), self.values[callee].clone()) {
                (Type::FnPtr(signature), pointer) => {
                    self.call_through(signature, &pointer, arguments, &words)
                }
                _ => Parts::new(),
            },
        };
        match (home, result) {
            (Some(home), _) => home.words().into(),
            (None, Some(result)) => {
                internal::gather(&mut self.emit, self.function.type_of(result), &mut &results[..])
            }
            (None, None) => results,
        }
    }

    fn call_through(
        &mut self,
        signature: &Arc<FunctionSignature>,
        pointer: &[Value],
        arguments: &[ValueId],
        words: &[Value],
    ) -> Parts {
        if signature.variadic {
            return self.call_variadic(signature, pointer, arguments, words);
        }
        let code = self.emit.intrinsic(Intrinsic::Resolve(signature.clone()), pointer)[0];
        self.emit.call_indirect(code, internal::signature(signature), words)
    }

    /// What a call from this function enters, for a described import.
    fn described(&self, import: FunctionId) -> Symbol {
        if self.function.zero_unset { Symbol::ZeroingUnset(import) } else { Symbol::Function(import) }
    }

    fn call_direct(&mut self, function: FunctionId, signature: &FunctionSignature, words: &[Value]) -> Parts {
        let callee = match self.unit.bindings[function] {
            Binding::Tracked(import) => return tracked::call(&mut self.emit, import, words),
            Binding::Direct(row) => {
                return self.call_without_adapter(function, row.description().method, words);
            }
            Binding::Described(row) => Callee::Described(self.described(function), row.effects()),
            _ => Callee::Symbol(Symbol::Function(function)),
        };
        self.emit.call(callee, || internal::signature(signature), words)
    }

    /// The callee is a function pointer, or the one word of code in the internal convention.
    fn call_variadic(
        &mut self,
        signature: &FunctionSignature,
        callee: &[Value],
        arguments: &[ValueId],
        words: &[Value],
    ) -> Parts {
        let extra = arguments[signature.params.len()..]
            .iter()
            .map(|&argument| self.type_of(argument).clone())
            .collect();
        let call =
            Arc::new(VariadicCall { signature: signature.clone(), extra, is_resolved: callee.len() == 1 });
        let adapter = Callee::Symbol(Symbol::VariadicCall(call.clone()));
        self.emit.call(adapter, || call.adapter_signature(), &[callee, words].concat())
    }

    pub(super) fn va_start(&mut self, list: ValueId) {
        let Some(given) = self.frame.va_list else { return };
        let (len, aligns) = (self.emit.word(VA_LIST_SIZE.into()), tracked::alignments(&mut self.emit, 8, 1));
        self.checked_routine(
            Routine::Memcpy,
            self.pointer(list),
            &[given.address, given.authority, len, aligns],
        );
    }
}
