//! What may be done with a partial scalar.

use super::{Checked, TypeClass, VerifyErrorKind as Kind, require};
use crate::{CastOp, Function, Instruction, Op, ValueId};

/// Checks instructions that are known to be well typed.
pub(super) struct Partials<'m> {
    function: &'m Function,
    /// Empty if no value is partial.
    partial: Vec<bool>,
}

impl<'m> Partials<'m> {
    pub(super) fn of(function: &'m Function, c_extension: bool) -> Self {
        let partial = c_extension.then(|| function.partial_values()).filter(|all| all.contains(&true));
        Partials { function, partial: partial.unwrap_or_default() }
    }

    pub(super) fn instruction(&self, Instruction { op, result, .. }: &Instruction) -> Checked {
        if self.partial.is_empty() {
            return Ok(());
        }
        let gives =
            |class: TypeClass| result.is_some_and(|result| class.contains(self.function.type_of(result)));
        let all_whole = || {
            let mut outcome = Ok(());
            op.for_each_operand(|value| {
                if outcome.is_ok() {
                    outcome = self.whole(value);
                }
            });
            outcome
        };
        match *op {
            Op::Select(used, ..) => self.whole(used),
            Op::Store { to, volatile: false, .. } => self.whole(to.pointer),
            Op::Cast(CastOp::Bitcast, pointer) if gives(TypeClass::Ptr) => self.whole(pointer),
            _ if op.only_moves() && gives(TypeClass::WholeBytes) => Ok(()),
            Op::Const(_) | Op::ConstDecl(_) | Op::Undef | Op::Unary(..) | Op::Binary(..) => all_whole(),
            Op::Checked(..) | Op::Extract(..) | Op::Compare(..) | Op::Cast(..) | Op::Call(..) => all_whole(),
            Op::Phi(_) | Op::Alloca { .. } | Op::AllocaBytes { .. } | Op::Load { .. } => all_whole(),
            Op::LoadPartial(_) | Op::AtomicLoad(..) | Op::Offset(..) | Op::Gep(..) | Op::PtrDiff(..) => {
                all_whole()
            }
            Op::SameAddress(..) | Op::GlobalAddr(_) | Op::FunctionAddr(_) | Op::NullFunction => all_whole(),
            Op::Store { .. } | Op::AtomicStore { .. } | Op::Fence(_) | Op::Uninit(_) | Op::Settle(_) => {
                all_whole()
            }
            Op::Memcpy { .. } | Op::Memset { .. } | Op::LifetimeEnd(_) | Op::VaStart(_) | Op::TrapIf(..) => {
                all_whole()
            }
        }
    }

    /// Refuses a partial scalar.
    pub(super) fn whole(&self, value: ValueId) -> Checked {
        let values = &self.function.values;
        require(self.partial.get(values.position(value)) != Some(&true), || {
            Kind::PartialUse(values[value].number)
        })
    }
}
