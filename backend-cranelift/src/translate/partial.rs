//! Partial scalars: values that are moved although some of their bytes may be unset.
//!
//! Beside its own parts, such a value has one `i64` of *states* for each eight bytes, with only [`UNSET`] bits.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use ir::{CastOp, Op, Type, ValueId};
use runtime::memory::state::{UNSET, each};
use smallvec::smallvec;

use super::state::Translator;
use crate::abi::internal::Parts;
use crate::clif::size_of;
use crate::clif::{Operation, Pointer};

/// The bits that each word of a type's states may have.
pub fn state_bits(ty: &Type) -> impl Iterator<Item = u64> + use<> {
    let size = ty.unpadded_size().unwrap_or(0);
    (0..size).step_by(8).map(move |offset| each(UNSET) >> (64 - 8 * (size - offset).min(8)))
}

impl Translator<'_, '_> {
    /// Zeros, unless the value is partial.
    pub(super) fn states_of(&self, value: ValueId) -> Parts {
        let known = self.states.get(&value).cloned();
        known.unwrap_or_else(|| smallvec![self.zero(); state_bits(self.type_of(value)).count()])
    }

    /// One constant for all, so that phis of it are seen to be needless.
    pub(super) fn zero(&self) -> Value {
        self.frame.zero.expect("the prologue makes it")
    }

    /// Gives states to the partial result of an instruction that passes its operands on.
    pub(super) fn pass_states(&mut self, result: ValueId, op: &Op) {
        let states = match *op {
            Op::Unary(_, operand) => self.states_of(operand),
            Op::Select(condition, yes, no) => {
                let (condition, pairs) =
                    (self.scalar(condition), self.states_of(yes).into_iter().zip(self.states_of(no)));
                pairs.map(|(yes, no)| self.emit.ins().select(condition, yes, no)).collect()
            }
            Op::Cast(op, operand) => self.converted_states(operand, self.type_of(result), op == CastOp::Sext),
            // These give the states with the value.
            Op::LoadPartial(_) | Op::Phi(_) => return,
            // These give no partial scalar.
            Op::Extract(..)
            | Op::Const(_)
            | Op::ConstDecl(_)
            | Op::Undef
            | Op::Binary(..)
            | Op::Checked(..) => return,
            Op::Compare(..) | Op::Alloca { .. } | Op::AllocaBytes { .. } | Op::Load { .. } => return,
            Op::AtomicLoad(..) | Op::AtomicStore { .. } | Op::Fence(_) | Op::Store { .. } => return,
            Op::AtomicRmw { .. } | Op::AtomicCas { .. } | Op::CallAddress(_) => return,
            Op::Uninit(_) | Op::Settle(_) | Op::Gep(..) | Op::Offset(..) | Op::Memcpy { .. } => return,
            Op::Memset { .. } | Op::LifetimeEnd(_) | Op::PtrDiff(..) | Op::SameAddress(..) => return,
            Op::GlobalAddr(_) | Op::FunctionAddr(_) | Op::NullFunction | Op::Call(..) => return,
            Op::VaStart(_) | Op::TrapIf(..) | Op::Fma(..) | Op::Null | Op::TryCall(..) | Op::Prefetch(_) => {
                return;
            }
        };
        self.states.insert(result, states);
    }

    fn converted_states(&mut self, operand: ValueId, to: &Type, spreads: bool) -> Parts {
        let (mut words, size) = (self.states_of(operand), size_of(self.type_of(operand)));
        let mut above = self.zero();
        if spreads && size <= 8 {
            let unused = 64 - 8 * size as i64;
            let top = self.emit.ins().ishl_imm_u(words[0], unused);
            (words[0], above) =
                (self.emit.ins().sshr_imm_u(top, unused), self.emit.ins().sshr_imm_u(top, 63));
        }
        let is_cut = spreads || to.unpadded_size() < Some(size);
        let words = words.into_iter().chain([above]).zip(state_bits(to));
        words.map(|(word, bits)| if is_cut { self.emit.bits_of(word, bits) } else { word }).collect()
    }

    /// After a value has been stored as if it were whole, takes the value from its unset bytes.
    pub(super) fn store_states(&mut self, value: ValueId, to: Pointer) {
        let size = size_of(self.type_of(value));
        for (offset, states) in (0..).step_by(8).zip(self.states.get(&value).cloned().unwrap_or_default()) {
            if states != self.zero() {
                let (at, size) = (self.emit.moved(to, offset), self.emit.word(size.min(8)));
                let condition = self.emit.ins().icmp_imm_u(IntCC::NotEqual, states, 0);
                self.emit.perform(Operation::StoreUnset { condition, at, size, states });
            }
        }
    }
}
