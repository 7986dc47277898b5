//! Drops the instructions whose results are not needed, and merges one whose result has a single use into that use.

use smallvec::SmallVec;

use super::Machine;
use super::instruction::condition::{EQUAL, UNEQUAL};
use super::instruction::{Address, Binary, Form, Instruction, Link, Memory, Operand, Operator};
use super::liveness::Liveness;
use super::register::{Register, Registers};

/// How many instructions may lie between the two.
const REACH: usize = 8;

impl Machine {
    pub(super) fn combine(&mut self) {
        let (liveness, mut needed) = (Liveness::of(self), Registers::RESERVED);
        for at in (0..self.instructions.len()).rev() {
            needed = liveness.after(self, &self.instructions[at], needed);
            if self.instructions[at].is_dead(needed)
                || self.is_undone(at)
                || self.is_overwritten(at)
                || self.repeats_flags(at)
            {
                self.instructions[at].remove();
            } else {
                self.only_compare(at, needed);
                self.update_in_place(at, needed);
                while self.merge_into(at, needed).is_some() {}
                needed = self.instructions[at].needed_before(needed);
            }
        }
        (1..self.cold).for_each(|at| _ = self.close_loop_at_once(at, &liveness));
    }

    /// Where a test leaves a loop, and else some moves and this jump start the next turn, it makes the moves first.
    fn close_loop_at_once(&mut self, at: usize, liveness: &Liveness) -> Option<()> {
        let Form::Jump(None, head) = self.instructions[at].form else { return None };
        let is_move =
            |it: &Instruction| it.binary().is_some_and(|it| it.operator == Operator::Move) && it.is_pure();
        let is_safe = |it: &Instruction| {
            it.binary().and_then(|it| it.from.address()).is_none_or(|it| it.in_frame().is_some())
        };
        let test = self
            .before(at)
            .find(|&at| !is_move(&self.instructions[at]) || !is_safe(&self.instructions[at]))?;
        let Form::Jump(Some(condition), exit) = self.instructions[test].form else { return None };
        let written =
            self.instructions[test..at].iter().fold(Registers::NONE, |all, it| all | it.effects.writes);
        let needed = liveness.after(self, &self.instructions[test], Registers::NONE);
        (head as usize <= test
            && self.present_from(exit as usize) == self.present_from(at + 1)
            && !written.meets(needed))
        .then_some(())?;
        self.instructions[at].effects = self.instructions[test].effects;
        self.instructions[at].form = Form::Jump(Some(condition ^ 1), head);
        self.instructions[test].remove();
        Some(())
    }

    /// Whether it moves the stack pointer right before an epilogue sets that.
    fn is_undone(&self, at: usize) -> bool {
        let [stack, frame] = [Register::RSP, Register::RBP].map(Operand::Register);
        self.instructions[at].binary().is_some_and(|it| it.operator == Operator::Add && it.to == stack)
            && self.instructions.get(at + 1).and_then(Instruction::binary)
                == Some(Binary::move_word(stack, frame))
    }

    /// The instructions that run right before one, from the latest.
    fn before(&self, at: usize) -> impl Iterator<Item = usize> {
        let straight =
            (at.saturating_sub(REACH)..at).rev().take_while(|&at| !self.instructions[at + 1].is_target);
        straight.filter(|&at| self.instructions[at].form != Form::Gone)
    }

    /// Whether it stores a word in the frame, where the next use of that word stores another.
    fn is_overwritten(&self, at: usize) -> bool {
        let stored = |it: &Instruction| {
            it.binary().filter(|it| it.operator == Operator::Move && it.size == 8)?.to.address()?.in_frame()
        };
        let Some(offset) = stored(&self.instructions[at]).filter(|_| self.instructions[at].role.is_none())
        else {
            return false;
        };
        let may_pass = |it: &&Instruction| {
            matches!(it.form, Form::Gone | Form::Binary(_) | Form::Computation)
                && it.effects.memory == Memory::None
                && !it.effects.writes.meets(Register::RSP)
        };
        self.instructions[at + 1..].iter().take(REACH).find(|it| !may_pass(it)).and_then(stored)
            == Some(offset)
    }

    /// Whether it tests a register whose computation has just set the flags that count.
    fn repeats_flags(&self, at: usize) -> bool {
        let Some(Binary { operator: Operator::Test, size, to, from }) = self.instructions[at].binary() else {
            return false;
        };
        let is_in_the_way = |&at: &usize| {
            self.instructions[at].effects.writes.meets(to.registers() | Registers::FLAGS)
                || !self.instructions[at].is_straight()
        };
        let setter = self.before(at).find(is_in_the_way).and_then(|at| self.instructions[at].binary());
        setter.filter(|it| to == from && (it.to, it.size) == (to, size)).is_some_and(|setter| {
            match setter.operator {
                Operator::And | Operator::Or | Operator::Xor => true,
                // Cranelift sets the flags anew for each use, but for the two jumps on a comparison of floats.
                Operator::Add | Operator::Subtract => {
                    matches!(self.instructions[at + 1].form, Form::Jump(Some(EQUAL | UNEQUAL), _))
                }
                _ => false,
            }
        })
    }

    /// An `and` whose result is not needed is a `test`.
    fn only_compare(&mut self, at: usize, needed: Registers) {
        if let Some(and @ Binary { operator: Operator::And, to: Operand::Register(to), .. }) =
            self.instructions[at].binary()
            && !needed.meets(to)
        {
            self.instructions[at].rewrite(Binary { operator: Operator::Test, ..and }, &mut self.bytes);
        }
    }

    /// Merges the load, the change and the store of a word in the frame.
    fn update_in_place(&mut self, at: usize, needed: Registers) -> Option<()> {
        let Binary { operator: Operator::Move, size: 8, to: slot, from } = self.instructions[at].binary()?
        else {
            return None;
        };
        slot.address()?.in_frame().and(from.register()).filter(|&it| !needed.meets(it))?;
        let [change, load] = self.before(at).take(2).collect::<SmallVec<[_; 2]>>().into_inner().ok()?;
        let changed = self.instructions[change].binary().filter(|it| {
            use Operator::*;
            matches!(it.operator, Add | Subtract | And | Or | Xor)
                && (it.to, it.size) == (from, 8)
                && it.from != from
                && it.from.address().is_none()
        })?;
        (self.instructions[load].binary()? == Binary::move_word(from, slot)).then_some(())?;
        [load, change].into_iter().for_each(|at| self.instructions[at].remove());
        self.instructions[at].rewrite(Binary { to: slot, ..changed }, &mut self.bytes);
        Some(())
    }

    fn merge_into(&mut self, at: usize, needed: Registers) -> Option<()> {
        let (user, effects) = (self.instructions[at].binary()?, self.instructions[at].effects);
        let (definition, merged) = (effects.reads - (needed - effects.writes) - Registers::RESERVED)
            .iter()
            .find_map(|register| {
            let (definition, binary) = self.movable_definition(at, register)?;
            Some((definition, merge(binary, register, user)?))
        })?;
        let Instruction { link, role, .. } = self.instructions[definition];
        self.instructions[definition].remove();
        let instruction = &mut self.instructions[at];
        instruction.rewrite(merged, &mut self.bytes);
        instruction.role = role.max(instruction.role);
        if link != Link::None {
            instruction.link = link;
        }
        Some(())
    }

    /// What gives the register its value, if nothing else reads that and it could as well be done right before `user`.
    fn movable_definition(&self, user: usize, register: Register) -> Option<(usize, Binary)> {
        let (mut written, mut memory) = (Registers::NONE, Memory::None);
        for at in self.before(user) {
            let Instruction { form, effects, .. } = self.instructions[at];
            if effects.writes.meets(register) {
                let binary =
                    self.instructions[at].binary().filter(|it| it.operator.replaces() && it.size >= 4)?;
                let may_pass = match binary.from.address().filter(|_| effects.memory != Memory::None) {
                    None => true,
                    Some(address) if address.in_frame().is_some() => memory != Memory::Writes,
                    // Other threads could tell.
                    Some(_) => memory == Memory::None,
                };
                return (may_pass && !written.meets(effects.reads)).then_some((at, binary));
            }
            let is_private = match form {
                Form::Binary(binary) => {
                    binary.from.address().is_some_and(|it| it.in_frame().is_some() || it.base.is_none())
                }
                Form::Gone | Form::Computation | Form::Other(_) => false,
                _ => return None,
            };
            (!effects.reads.meets(register)).then_some(())?;
            written |= effects.writes;
            memory = memory.max(if is_private { Memory::None } else { effects.memory });
        }
        None
    }
}

/// One instruction that does the work of both, but does not give the register the value between them.
fn merge(definition: Binary, register: Register, user: Binary) -> Option<Binary> {
    let between = Operand::Register(register);
    if user.operator == Operator::Move && user.from == between && user.to.register().is_some() {
        return (user.size >= definition.size).then_some(Binary { to: user.to, ..definition });
    }
    match (definition.operator, definition.from) {
        (Operator::Address, Operand::Memory(address)) if definition.size == 8 => {
            let moved = |operand: Operand| match operand {
                Operand::Memory(outer)
                    if outer.base == Some(register) && outer.index.is_none() && address.base.is_some() =>
                {
                    Some(Operand::Memory(Address {
                        offset: address.offset.checked_add(outer.offset)?,
                        ..address
                    }))
                }
                _ => (!operand.registers().meets(register)).then_some(operand),
            };
            let is_replaced = user.to == between && user.operator.replaces() && user.size >= 4;
            Some(Binary {
                to: if is_replaced { user.to } else { moved(user.to)? },
                from: moved(user.from)?,
                ..user
            })
        }
        (Operator::Move | Operator::Extend { .. }, Operand::Memory(_)) => {
            // A narrower load would do, except for a volatile one.
            let is_alike = definition.source_size() == user.source_size();
            let is_in_frame = definition.from.address()?.in_frame().is_some();
            (is_alike || is_in_frame && definition.source_size() > user.source_size()).then_some(())?;
            from_memory(user, between, definition.from)
        }
        (Operator::Move, source @ Operand::Register(_))
            if user.operator.compares() && user.size <= definition.size =>
        {
            let [to, from] = [user.to, user.from].map(|it| if it == between { source } else { it });
            (!(to.registers() | from.registers()).meets(register)).then_some(Binary { to, from, ..user })
        }
        (Operator::Move, constant @ Operand::Constant(0..)) => {
            let takes_constant =
                !matches!(user.operator, Operator::Multiply | Operator::Extend { .. }) && user.size >= 4;
            (takes_constant && user.from == between && !user.to.registers().meets(register))
                .then_some(Binary { from: constant, ..user })
        }
        _ => None,
    }
}

/// The instruction with memory in the place of a register that it only reads.
fn from_memory(user: Binary, register: Operand, memory: Operand) -> Option<Binary> {
    match (user.to, user.from) {
        (Operand::Memory(_), _) | (_, Operand::Memory(_)) => None,
        (to, from) if to == register && from == register => {
            let compared =
                Binary { operator: Operator::Compare, to: memory, from: Operand::Constant(0), ..user };
            (user.operator == Operator::Test).then_some(compared)
        }
        (_, from) if from == register => Some(Binary { from: memory, ..user }),
        _ => (user.to == register && user.operator.compares()).then_some(Binary { to: memory, ..user }),
    }
}
