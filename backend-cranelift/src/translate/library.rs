//! Calls of the C library that need no adapter, and what `main` and callers of `setjmp` do first.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use ir::library::Method;
use ir::{CallingConvention, FunctionId, Type};
use runtime::memory::Locals;
use runtime::{Context, Routine};
use smallvec::smallvec;

use super::state::Translator;
use crate::abi::described::on_addresses;
use crate::abi::internal::Parts;
use crate::clif::{Callee, Intrinsic, Symbol};

impl Translator<'_, '_> {
    /// Ends the prologue, once the parameters have their values.
    pub(super) fn prepare_for_library(&mut self) {
        let declaration = self.unit.declaration(self.function.id);
        if declaration.link_name.as_deref() == Some("main")
            && declaration.signature.convention == CallingConvention::SysV64
            && let [Type::I32, Type::Ptr(_), ..] = declaration.signature.params[..]
        {
            let (count, vector) = (self.function.params[0].value, self.function.params[1].value);
            let (count, given) = (self.emit.resize(self.scalar(count), I64, true), self.pointer(vector));
            self.values[vector] =
                self.emit.routine(Routine::TrackArguments, &[count, given.address, given.authority]);
        }
        if self.emit.tables.calls_setjmp {
            self.begin_locals();
            self.frame.witness = Some(self.emit.alloca(1, 1));
        }
    }

    /// Calls C's own function, for a [`crate::unit::Binding::Direct`].
    pub(super) fn call_without_adapter(
        &mut self,
        import: FunctionId,
        method: Method,
        words: &[Value],
    ) -> Parts {
        let signature = || on_addresses(&self.unit.declaration(import).signature);
        let function = Symbol::CFunction(import);
        match method {
            // Cranelift has an instruction for each.
            Method::Magnitude if self.emit.type_of(words[0]).is_int() => {
                smallvec![self.emit.ins().iabs(words[0])]
            }
            Method::Magnitude => smallvec![self.emit.ins().fabs(words[0])],
            Method::CopySign => smallvec![self.emit.ins().fcopysign(words[0], words[1])],
            Method::SquareRoot if !self.function.fenv_access => {
                let zero = self.emit.constant(self.emit.type_of(words[0]), 0);
                let is_negative = self.emit.ins().fcmp(FloatCC::LessThan, words[0], zero);
                self.emit.intrinsic(Intrinsic::When(Routine::DomainError), &[is_negative]);
                smallvec![self.emit.ins().sqrt(words[0])]
            }
            Method::Location => {
                let address = self.emit.call(Callee::Location(function), signature, words)[0];
                self.variables_of_libc.insert(address);
                smallvec![address, self.emit.symbol(Symbol::ForeignAuthority)]
            }
            Method::SetJump => {
                let (buffer, witness) = (&words[..2], self.frame.witness.iter().flat_map(|it| it.words()));
                let operands: Vec<Value> = buffer.iter().copied().chain(witness).collect();
                let mark = self.emit.routine(Routine::PrepareJump, &operands)[0];
                let (result, stack) = self.call_twice(import, &[&words[..1], &words[2..]].concat());
                let wide = self.emit.resize(result[0], I64, false);
                self.emit.routine(Routine::Land, &[buffer[0], buffer[1], wide, mark, stack]);
                result
            }
            Method::ReturnsTwice => {
                // Its parameters are pointers.
                words
                    .chunks(2)
                    .for_each(|it| _ = self.emit.intrinsic(Intrinsic::Expose { strict: true }, it));
                let addresses: Vec<Value> = words.iter().step_by(2).copied().collect();
                let mark = self.emit.context_word(Context::LOCALS + Locals::MADE);
                let (result, stack) = self.call_twice(import, &addresses);
                self.emit.routine(Routine::Resume, &[mark, stack]);
                result
            }
            _ => self.emit.call(Callee::Math(function), signature, words),
        }
    }

    /// Calls a function that may return twice. Gives the stack pointer too.
    fn call_twice(&mut self, import: FunctionId, words: &[Value]) -> (Parts, Value) {
        let signature = || on_addresses(&self.unit.declaration(import).signature);
        // A jump out of a callback or a signal handler skips the code that would restore it.
        let boundary = self.emit.context_word(Context::BOUNDARY);
        let result = self.emit.call(Callee::Symbol(Symbol::CFunction(import)), signature, words);
        let context = self.emit.context();
        self.emit.store(boundary, context, Context::BOUNDARY);
        (result, self.emit.ins().get_stack_pointer(I64))
    }
}
