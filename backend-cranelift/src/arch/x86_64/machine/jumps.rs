//! Makes jumps few, and short where that reaches.

use super::instruction::{Form, Instruction, Label, Operator, condition};
use super::{Machine, encode};

/// Each round brings a few more targets within reach.
const ROUNDS: usize = 2;

/// So many instructions that are gone may lie between a jump and what it leads to.
const GAP: usize = 32;

impl Machine {
    /// Where moves have gone, a jump may lead to another, or only around one.
    pub(super) fn straighten_jumps(&mut self) {
        for at in (0..self.instructions.len()).rev() {
            let Form::Jump(mut condition, mut target) = self.instructions[at].form else { continue };
            let (next, landing) = (self.present_from(at + 1), self.present_from(target as usize));
            let form = |at: usize| self.instructions.get(at).map(|it| it.form);
            if let (Some(taken_if), Some(Form::Jump(None, far))) = (condition, form(next))
                && landing == self.present_from(next + 1)
                && !self.instructions[at + 1..=next].iter().any(|it| it.is_target)
            {
                (condition, target) = (Some(taken_if ^ 1), far);
                self.instructions[next].remove();
            } else if let Some(Form::Jump(None, far)) = form(landing) {
                target = far;
            }
            self.instructions[at].form = Form::Jump(condition, target);
        }
    }

    /// Skips a few instructions that are gone.
    pub(super) fn present_from(&self, at: usize) -> usize {
        at + self.instructions[at..].iter().take(GAP).take_while(|it| it.form == Form::Gone).count()
    }

    /// Starts with long jumps, so that no distance grows.
    pub(super) fn shorten_jumps(&mut self) {
        for instruction in &mut self.instructions {
            if let Form::Jump(condition, _) = instruction.form {
                instruction.len = encode::long_jump(condition);
            }
        }
        for round in 0..ROUNDS {
            let offsets = self.offsets();
            if round == 0 {
                self.chain_jumps(&offsets);
            }
            for (position, instruction) in self.instructions.iter_mut().enumerate() {
                let Form::Jump(_, target) = instruction.form else { continue };
                let is_forward = target as usize > position;
                let end = if is_forward {
                    offsets[position + 1]
                } else {
                    offsets[position] + u32::from(encode::SHORT_JUMP)
                };
                match offsets[target as usize].wrapping_sub(end) as i32 {
                    0 => instruction.remove(),
                    -128..=127 => instruction.len = encode::SHORT_JUMP,
                    _ => {}
                }
            }
        }
    }

    /// The tests of one check leave for one place in the cold code. Those before the last get there by way of its jump, if their
    /// flags are sure to take that.
    fn chain_jumps(&mut self, offsets: &[u32]) {
        let mut last: Option<(usize, u8, u32)> = None;
        for at in (1..self.instructions.len()).rev() {
            let Form::Jump(Some(condition), target) = self.instructions[at].form else { continue };
            let (target, before) = (offsets[target as usize], &self.instructions[at - 1]);
            match last {
                Some((jump, taken_if, place))
                    if place == target
                        && offsets[jump] - offsets[at] < 128
                        && target >= offsets[self.cold]
                        && !self.instructions[at].is_target
                        && implies(before, condition, taken_if) =>
                {
                    self.instructions[at].form = Form::Jump(Some(condition), jump as Label)
                }
                _ => last = Some((at, condition, target)),
            }
        }
    }
}

/// Whether the flags that an instruction sets meet the second condition if they meet the first.
fn implies(setter: &Instruction, first: u8, second: u8) -> bool {
    use condition::*;
    let compares = setter.binary().is_some_and(|it| it.operator == Operator::Compare);
    first == second || compares && second == UNEQUAL && [BELOW, ABOVE, LESS, GREATER].contains(&first)
}
