//! Partial scalars: numbers and pointers that carry which of their bytes have no value.

use crate::{Function, Op, ValueId};

impl Function {
    /// For each value, by its position in [`Self::values`], whether it is a partial scalar: the result of a
    /// scalar `load_partial`, or of an instruction that merely moves one.
    pub fn partial_values(&self) -> Vec<bool> {
        let results =
            || self.instructions().filter_map(|instruction| Some((instruction.result?, &instruction.op)));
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
            let mut note_move = |operand| {
                if let Some(first) = first_move.get_mut(operand) {
                    moves.push((result, first.replace(moves.len())));
                }
            };
            if let Op::Select(_, yes, no) = *op {
                note_move(yes);
                note_move(no);
            } else if op.only_moves() {
                op.for_each_operand(note_move);
            }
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
