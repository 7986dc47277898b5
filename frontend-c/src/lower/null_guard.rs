//! `null + 0`, `null - null` and `null < null`, which programs count on for empty buffers and the IR traps.

use ir::{Op, Terminator, ValueId};

use super::function::{Lowering, Operand};

impl Lowering<'_, '_> {
    /// Gives `special` if both the pointer and the second operand are zero, and else `ordinary`.
    pub fn unless_nulls(
        &mut self,
        pointer: Operand,
        second: Operand,
        special: impl FnOnce(&mut Self) -> ValueId,
        ordinary: impl FnOnce(&mut Self) -> ValueId,
    ) -> ValueId {
        let is_not_zero = |operand| match operand {
            Operand::Constant(constant) => !constant.is_zero(),
            _ => matches!(operand, Operand::Address(_)),
        };
        if is_not_zero(pointer) || is_not_zero(second) {
            return ordinary(self);
        }
        let [null, usual, join] = [(); 3].map(|()| self.draft.promise());
        let branch = |lowering: &mut Self, operand, if_zero| {
            let (test, when) = lowering.truth(operand);
            let (yes, no) = if when { (usual, if_zero) } else { (if_zero, usual) };
            lowering.draft.end(Terminator::Cbr(test, yes, no));
        };
        branch(self, pointer, null);
        self.draft.start(null, "null");
        let special = (special(self), self.draft.current());
        branch(self, second, join);
        self.draft.start(usual, "not_null");
        let ordinary = (ordinary(self), self.draft.current());
        self.draft.start(join, "join");
        self.draft.value(Op::Phi([special, ordinary].into()), self.draft.type_of(ordinary.0).clone())
    }
}
