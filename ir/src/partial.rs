//! Partial scalars: numbers and pointers that carry which of their bytes have no value.

use crate::{CastOp, Function, Op, UnaryOp, ValueId};

impl Function {
    /// For each value, by its position in [`Self::values`], whether it is a partial scalar: the result of a
    /// scalar `load_partial`, or of an instruction that merely moves one.
    pub fn partial_values(&self) -> Vec<bool> {
        let results = || {
            let instructions = self.blocks.entries().iter().flat_map(|block| &block.instructions);
            instructions.filter_map(|instruction| Some((instruction.result?, &instruction.op)))
        };
        let is_scalar = |value| self.values.get(value).is_some_and(|value| !value.ty.is_aggregate());
        let mut partial = vec![false; self.values.len()];
        let mut pending: Vec<_> = results()
            .filter(|&(result, op)| matches!(op, Op::LoadPartial(_)) && is_scalar(result))
            .map(|(result, _)| result)
            .collect();
        if pending.is_empty() {
            return partial;
        }

        // The moves of each value, as lists that are linked through one vector.
        let mut first_move = self.values.map(|_| None);
        let mut moves: Vec<(ValueId, Option<usize>)> = Vec::new();
        for (result, op) in results().filter(|&(result, _)| is_scalar(result)) {
            op.for_each_moved(|operand| {
                if let Some(first) = first_move.get_mut(operand) {
                    moves.push((result, first.replace(moves.len())));
                }
            });
        }
        while let Some(value) = pending.pop() {
            partial[self.values.position(value)] = true;
            let mut next = first_move[value].take();
            while let Some(index) = next {
                pending.push(moves[index].0);
                next = moves[index].1;
            }
        }
        partial
    }
}

impl Op {
    /// Visits the operands whose bytes become those of the result, with their state.
    fn for_each_moved(&self, mut visit: impl FnMut(ValueId)) {
        if let Op::Select(_, yes, no) = *self {
            visit(yes);
            visit(no);
        } else if self.only_moves() {
            self.for_each_operand(visit);
        }
    }

    /// Whether the instruction passes on the bytes of all its operands without looking at them.
    pub(crate) fn only_moves(&self) -> bool {
        use CastOp::*;
        matches!(
            self,
            Op::Unary(UnaryOp::Mov, _) | Op::Phi(_) | Op::Cast(Zext | Sext | Trunc | Bitcast | PtrCast, _)
        )
    }
}
