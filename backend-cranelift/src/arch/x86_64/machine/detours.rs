//! Takes apart the two ways through each [detour](crate::clif::Role).
//!
//! The cold way is a copy of all that follows the first exit, without the instructions of the usual way. So it makes each move
//! that the register allocator put in between.

use runtime::Context;

use super::instruction::{
    Address, Binary, Effects, Form, Instruction, Label, Link, Memory, Operand, Operator,
};
use super::register::{Register, Registers};
use super::{Machine, encode};
use crate::clif::{Role, Symbol};
use crate::code::{Relocation, RelocationKind};

fn in_context(offset: usize, position: usize) -> Operand {
    Operand::Memory(Address::at(Register::CONTEXT, (offset + 8 * position) as i32))
}

impl Machine {
    /// `callee` gives what the number in a [`Role::Call`] stands for.
    pub(super) fn split_detours(&mut self, callee: impl Fn(u32) -> Option<Symbol>) -> Option<()> {
        let (end, mut next) = (self.cold, 0);
        while let Some(first) = (next..end).find(|&at| self.is_exit(at)) {
            next = (first..end).find(|&at| self.instructions[at].role.is_some_and(Role::is_cold))?;
            let (mut at, usual_end) = (next, next);
            while at < end && self.instructions[at].is_straight() {
                at += 1;
                next = if self.instructions[at - 1].role.is_some_and(Role::is_cold) { at } else { next };
            }
            let is_whole =
                (first..usual_end).all(|at| self.instructions[at].is_straight() || self.is_exit(at));
            is_whole.then(|| self.split(first..next, &callee))??;
        }
        Some(())
    }

    fn is_exit(&self, at: usize) -> bool {
        matches!(self.instructions[at].form, Form::Exit(_))
    }

    fn split(
        &mut self,
        detour: std::ops::Range<usize>,
        callee: impl Fn(u32) -> Option<Symbol>,
    ) -> Option<()> {
        let (mut operands, mut results, mut returns) = (0, 0, true);
        // Whether a jump leads to the next instruction of the cold way.
        let mut is_target = false;
        for at in detour.clone() {
            let mut copy = self.instructions[at];
            match (copy.role, copy.form) {
                (_, Form::Exit(condition)) => {
                    self.instructions[at].form =
                        Form::Jump(Some(condition), self.instructions.len() as Label);
                    is_target = true;
                    continue;
                }
                (Some(Role::Usual), _) | (_, Form::Gone) => continue,
                (Some(Role::Operand), Form::Binary(store)) => {
                    copy.rewrite(
                        Binary { to: in_context(Context::OPERANDS, operands), ..store },
                        &mut self.bytes,
                    );
                    operands += 1;
                }
                (Some(Role::Call), Form::Binary(Binary { from: Operand::Constant(number), .. })) => {
                    let target = callee(number as u32)?;
                    (operands, returns) =
                        (0, !matches!(target, Symbol::Routine(routine) if routine.always_traps()));
                    let effects =
                        Effects { reads: Registers::NONE, writes: Registers::FLAGS, memory: Memory::Writes };
                    copy = Instruction::literal(
                        Form::Call(None),
                        effects,
                        &encode::CALL,
                        copy.origin,
                        &mut self.bytes,
                    );
                    (copy.link, copy.field) = (Link::Relocation(self.relocations.len() as u32), 1);
                    self.relocations.push(Relocation::new(0, RelocationKind::Branch, target));
                }
                (Some(Role::Result), _) => {
                    let register = (copy.effects.writes - Registers::RESERVED).iter().next()?;
                    let (to, from) = (Operand::Register(register), in_context(Context::RESULTS, results));
                    copy.rewrite(Binary { operator: Operator::Move, size: 8, to, from }, &mut self.bytes);
                    results += 1;
                }
                (Some(Role::Cold), _) => {}
                (role, _) if role.is_some_and(Role::is_cold) => return None,
                _ => {}
            }
            if self.instructions[at].role.is_some_and(Role::is_cold) {
                self.instructions[at].remove();
            }
            self.instructions.push(Instruction {
                role: None,
                is_target: std::mem::take(&mut is_target),
                ..copy
            });
        }
        let origin = self.instructions[detour.end - 1].origin;
        let last = if returns {
            self.instructions[detour.end].is_target = true;
            Instruction::jump(None, detour.end as Label, origin)
        } else {
            Instruction::literal(Form::End, Effects::NONE, &encode::UNDEFINED, origin, &mut self.bytes)
        };
        self.instructions.push(last);
        Some(())
    }
}
