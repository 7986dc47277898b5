//! What may be done with a partial scalar.

use super::{Checked, TypeClass, VerifyErrorKind as Kind, require};
use crate::{Access, CastOp, Function, Instruction, Op, ValueId};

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
        if let Op::Select(used, ..) | Op::Store { to: Access { pointer: used, .. }, volatile: false, .. } =
            *op
        {
            return self.whole(used);
        }
        let casts_pointer = matches!(op, Op::Cast(CastOp::Bitcast, _)) && gives(TypeClass::Ptr);
        if op.only_moves() && gives(TypeClass::WholeBytes) && !casts_pointer {
            return Ok(());
        }
        op.try_for_each_operand(|value| self.whole(value))
    }

    /// Refuses a partial scalar.
    pub(super) fn whole(&self, value: ValueId) -> Checked {
        let values = &self.function.values;
        require(self.partial.get(values.position(value)) != Some(&true), || {
            Kind::PartialUse(values[value].number)
        })
    }
}
