//! Calls.

use std::sync::Arc;

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use ir::{FunctionId, FunctionSignature, Type, ValueId};
use runtime::Routine;
use smallvec::smallvec;

use super::Translator;
use crate::abi::internal::{self, Parts};
use crate::abi::tracked;
use crate::abi::variadic::VA_LIST_SIZE;
use crate::clif::{Callee, Intrinsic, StaticFault, Symbol, VariadicCall};
use crate::unit::Binding;

impl Translator<'_, '_> {
    pub(super) fn function_pointer(&mut self, function: FunctionId) -> Parts {
        self.symbols([self.unit.address_of(function), Symbol::FunctionAuthority(function)])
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
        let replacement = self.prepare_replacement(callee, arguments);
        let results = match callee {
            ir::Callee::Direct(function) => match &self.unit.declaration(function).signature {
                signature if signature.variadic => {
                    let pointer = self.function_pointer(function);
                    self.call_variadic(signature, &pointer, arguments, &words)
                }
                signature => self.call_direct(function, signature, &words),
            },
            ir::Callee::Indirect(callee) => match (self.type_of(callee), self.values[callee].clone()) {
                (Type::FnPtr(signature), pointer) if signature.variadic => {
                    self.call_variadic(signature, &pointer, arguments, &words)
                }
                (Type::FnPtr(signature), pointer) => {
                    let code = self.emit.intrinsic(Intrinsic::Resolve(signature.clone()), &pointer)[0];
                    self.emit.call_indirect(code, internal::signature(signature), &words)
                }
                _ => Parts::new(),
            },
        };
        if let Some(operands) = replacement {
            self.emit.routine(Routine::Replaced, &operands);
        }
        match (home, result) {
            (Some(home), _) => home.words().into(),
            (None, Some(result)) => {
                internal::gather(&mut self.emit, self.function.type_of(result), &mut &results[..])
            }
            (None, None) => results,
        }
    }

    /// The operands of [`Routine::Replaced`], if the callee is one of the C library's that put a heap block in the
    /// cell that their first argument points to.
    fn prepare_replacement(&mut self, callee: ir::Callee, arguments: &[ValueId]) -> Option<Vec<Value>> {
        let ir::Callee::Direct(function) = callee else { return None };
        let import = Some(self.unit.declaration(function))
            .filter(|_| self.unit.bindings[function] != Binding::Defined)?;
        let pointer = |position: usize| {
            let argument = *arguments.get(position)?;
            self.type_of(argument).pointee().map(|_| self.pointer(argument).words())
        };
        match import.link_name.as_deref()? {
            "getline" | "getdelim" | "__getdelim" => {
                let places = [pointer(0)?, pointer(1)?].concat();
                let old = self.emit.routine(Routine::Resizable, &places);
                Some([&places[..], &old].concat())
            }
            "asprintf" | "vasprintf" | "posix_memalign" => {
                let (cell, null) = (pointer(0)?, [self.emit.word(0), self.emit.symbol(Symbol::NoAuthority)]);
                Some([cell, null, null].concat())
            }
            _ => None,
        }
    }

    fn call_direct(&mut self, function: FunctionId, signature: &FunctionSignature, words: &[Value]) -> Parts {
        let callee = match self.unit.bindings[function] {
            Binding::Tracked(import) => return tracked::call(&mut self.emit, import, words),
            Binding::Math => match self.inline_math(function, words) {
                Some(result) => return smallvec![result],
                None => Callee::Math(Symbol::CFunction(function)),
            },
            _ => Callee::Symbol(Symbol::Function(function)),
        };
        self.emit.call(callee, || internal::signature(signature), words)
    }

    /// The functions of libm that are one instruction on every x86-64 processor.
    fn inline_math(&mut self, function: FunctionId, words: &[Value]) -> Option<Value> {
        Some(match self.unit.declaration(function).link_name.as_deref()? {
            "fabs" | "fabsf" => self.emit.ins().fabs(words[0]),
            "copysign" | "copysignf" => self.emit.ins().fcopysign(words[0], words[1]),
            "sqrt" | "sqrtf" => {
                let zero = self.emit.constant(self.emit.type_of(words[0]), 0);
                let is_negative = self.emit.ins().fcmp(FloatCC::LessThan, words[0], zero);
                self.emit.intrinsic(Intrinsic::When(Routine::DomainError), &[is_negative]);
                self.emit.ins().sqrt(words[0])
            }
            _ => return None,
        })
    }

    fn call_variadic(
        &mut self,
        signature: &FunctionSignature,
        pointer: &[Value],
        arguments: &[ValueId],
        words: &[Value],
    ) -> Parts {
        let extra = arguments[signature.params.len()..]
            .iter()
            .map(|&argument| self.type_of(argument).clone())
            .collect();
        let call = Arc::new(VariadicCall { signature: signature.clone(), extra });
        let adapter = Callee::Symbol(Symbol::VariadicCall(call.clone()));
        self.emit.call(adapter, || call.adapter_signature(), &[pointer, words].concat())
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
