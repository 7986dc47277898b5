//! `tail_call`, on Cranelift's `return_call`.
//!
//! An aggregate argument would end with the caller's locals. So it is *handed over* in memory that lasts until the next
//! such call, and a function that may get one copies it first.

use cranelift_codegen::ir::{InstBuilder, Value};
use ir::{Type, ValueId};
use runtime::Routine;

use super::state::Translator;
use crate::abi::internal;
use crate::clif::{Callee, Intrinsic, Pointer, StaticFault, Symbol, size_of};

impl Translator<'_, '_> {
    pub(super) fn take_handed_over(&mut self) {
        for param in self.function.params.iter().filter(|_| self.unit.may_be_tail_called(self.function.id)) {
            if self.type_of(param.value).is_aggregate() {
                self.begin_locals();
                self.values[param.value] = self.copied(param.value).words().into();
            }
        }
    }

    pub(super) fn tail_call(&mut self, callee: ir::Callee, arguments: &[ValueId]) {
        self.mark(StaticFault::None);
        let words = self.hand_over(arguments);
        self.end_locals();
        let signature = internal::signature(super::call::signature_of(self.unit, self.function, callee));
        match callee {
            ir::Callee::Direct(function) => {
                let callee = Callee::Symbol(Symbol::Function(function));
                let reference = self.emit.tables.declare_callee(self.emit.cursor.func, callee, || signature);
                self.emit.ins().return_call(reference, &words);
            }
            ir::Callee::Indirect(pointer) => {
                let Type::FnPtr(checked) = self.type_of(pointer) else { return };
                let code = self.emit.intrinsic(Intrinsic::Resolve(checked.clone()), &self.values[pointer])[0];
                let signature = self.emit.import_signature(signature);
                self.emit.ins().return_call_indirect(signature, code, &words);
            }
        }
    }

    /// The words of the call.
    fn hand_over(&mut self, arguments: &[ValueId]) -> Vec<Value> {
        let room = |ty: &Type| size_of(ty).checked_next_multiple_of(16).unwrap_or(u64::MAX);
        let aggregates =
            arguments.iter().map(|&argument| self.type_of(argument)).filter(|ty| ty.is_aggregate());
        let mut next = aggregates.map(room).reduce(u64::saturating_add).map(|size| {
            let size = self.emit.word(size);
            Pointer::from_words(&self.emit.routine(Routine::HandOver, &[size]))
        });
        let mut words: Vec<Value> = self.frame.result.iter().flat_map(|result| result.words()).collect();
        for &argument in arguments {
            match (self.type_of(argument), &mut next) {
                (ty, Some(place)) if ty.is_aggregate() => {
                    self.copy_value(*place, self.pointer(argument), ty);
                    words.extend(place.words());
                    *place = self.emit.moved(*place, room(ty) as i64);
                }
                _ => internal::flatten(&mut self.emit, &self.values[argument], &mut words),
            }
        }
        words
    }
}
