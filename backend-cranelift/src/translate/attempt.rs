//! `try_call`.

use std::sync::Arc;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use ir::{Callee, Type, ValueId};
use runtime::Routine;
use smallvec::smallvec;

use super::call::signature_of;
use super::state::Translator;
use crate::abi::internal::{self, Parts};
use crate::abi::{attempt, described};
use crate::clif::{Operation, StaticFault, Symbol, size_of};

impl Translator<'_, '_> {
    /// Whether the tuple of a `try_call` ends with the reason.
    pub(super) fn gives_reason(&self, tuple: ValueId) -> bool {
        self.type_of(tuple).fields().and_then(|fields| fields.types().last()).is_some_and(Type::is_pointer)
    }

    pub(super) fn try_call(&mut self, callee: Callee, arguments: &[ValueId], tuple: ValueId) -> Parts {
        let signature = Arc::new(signature_of(self.unit, self.function, callee).clone());
        let home = signature.ret.is_aggregate().then(|| self.home(tuple));
        let mut words: Vec<Value> = home.iter().flat_map(|home| home.words()).collect();
        // The adapter checks the pointer, so that a bad one is caught too.
        let mut through = |pointer: Parts| {
            words.extend(pointer);
            (Symbol::Callback(signature.clone()), Arc::new(described::with_callee(&signature)))
        };
        let (code, called) = match callee {
            Callee::Direct(function) if self.unit.may_be_null(function) => {
                through(self.function_pointer(function))
            }
            Callee::Direct(function) => (Symbol::Function(function), signature.clone()),
            Callee::Indirect(pointer) => through(self.values[pointer].clone()),
        };
        for &argument in arguments {
            internal::flatten(&mut self.emit, &self.values[argument], &mut words);
        }
        self.mark(StaticFault::None);
        let code = self.emit.symbol(code);
        let (results, has_trapped) = attempt::call(&mut self.emit, code, &called, &words);

        let mut fields = Vec::new();
        if let Some(to) = home {
            let [zero, size, align] = [0, size_of(&signature.ret), 1].map(|word| self.emit.word(word));
            let len = self.emit.ins().select(has_trapped, size, zero);
            self.emit.perform(Operation::Memset { to, byte: zero, len, align });
            fields.push(Parts::new());
        } else if signature.ret != Type::Void {
            fields.push(internal::gather(&mut self.emit, &signature.ret, &mut &results[..]));
        }
        fields.push(if self.gives_reason(tuple) { self.reason(has_trapped) } else { smallvec![has_trapped] });
        self.tuple(tuple, &fields)
    }

    /// Null, or a new local with the reason of the trap.
    fn reason(&mut self, has_trapped: Value) -> Parts {
        let (caught, after, null) = (self.emit.cold_block(), self.emit.new_block(), self.emit.null());
        self.emit.ins().brif(has_trapped, caught, &[], after, &null.words().map(Into::into));
        self.emit.goto(caught);
        let [zero, align] = [0, 1].map(|word| self.emit.word(word));
        let size = self.emit.routine(Routine::Explain, &[null.address, null.authority, zero, zero])[0];
        let text = self.emit.perform(Operation::Alloca { size, align });
        self.emit.routine(Routine::Explain, &[text[0], text[1], size, zero]);
        self.emit.ins().jump(after, &[text[0].into(), text[1].into()]);
        self.emit.goto(after);
        (0..2).map(|_| self.emit.func.dfg.append_block_param(after, I64)).collect()
    }
}
