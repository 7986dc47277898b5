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
            if self.instructions[at].is_dead(needed) || self.repeats_flags(at) {
                self.instructions[at].remove();
            } else {
                self.only_compare(at, needed);
                self.update_in_place(at, needed);
                self.scale_copy(at, needed);
                self.shorten(at, needed);
                while self.merge_into(at, needed).is_some() {}
                self.shorten(at, needed);
                needed = self.instructions[at].needed_before(needed);
            }
        }
        (1..self.cold).for_each(|at| _ = self.jump_at_once(at, &liveness));
        (1..self.cold).for_each(|at| _ = self.compare_last(at));
    }

    /// Moves a comparison past the moves before its jump, since processors fuse the two.
    fn compare_last(&mut self, at: usize) -> Option<()> {
        let Form::Jump(Some(_), _) = self.instructions[at].form else { return None };
        let compare = self.before(at).find(|&at| !is_private_move(&self.instructions[at]))?;
        let Instruction { effects, is_target, .. } = self.instructions[compare];
        self.instructions[compare].binary().filter(|it| it.operator.compares())?;
        let moves = &self.instructions[compare + 1..at];
        moves.iter().all(|it| !it.effects.writes.meets(effects.reads)).then_some(())?;
        self.instructions[compare].is_target = false;
        self.instructions[compare..at].rotate_left(1);
        self.instructions[compare].is_target = is_target;
        Some(())
    }

    /// Where a test leads around some moves and this jump, or out of the loop that they close, it makes the moves first.
    fn jump_at_once(&mut self, at: usize, liveness: &Liveness) -> Option<()> {
        let Form::Jump(None, target) = self.instructions[at].form else { return None };
        let test = self.before(at).find(|&at| !is_private_move(&self.instructions[at]))?;
        let Form::Jump(Some(condition), exit) = self.instructions[test].form else { return None };
        let written =
            self.instructions[test..at].iter().fold(Registers::NONE, |all, it| all | it.effects.writes);
        let needed = liveness.after(self, &self.instructions[test], Registers::NONE);
        let is_around = self.present_from(exit as usize) == self.present_from(at + 1);
        let closes_loop = target as usize <= test && (at + 1..self.cold).contains(&(exit as usize));
        ((is_around || closes_loop) && !written.meets(needed)).then_some(())?;
        self.instructions[test..at].rotate_left(1);
        let is_target = std::mem::take(&mut self.instructions[at - 1].is_target);
        self.instructions[test].is_target = is_target;
        self.instructions[at - 1].form = Form::Jump(Some(condition ^ 1), target);
        self.instructions[at].form = Form::Jump(None, exit);
        Some(())
    }

    /// The instructions that run right before one, from the latest.
    fn before(&self, at: usize) -> impl Iterator<Item = usize> {
        let straight =
            (at.saturating_sub(REACH)..at).rev().take_while(|&at| !self.instructions[at + 1].is_target);
        straight.filter(|&at| self.instructions[at].form != Form::Gone)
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
                Operator::Add | Operator::Subtract => self.only_asks_for_zero(at),
                _ => false,
            }
        })
    }

    /// Cranelift sets the flags anew for each use, but for the two jumps on a comparison of floats.
    pub(super) fn only_asks_for_zero(&self, setter: usize) -> bool {
        let is_in_the_way = |it: &&Instruction| {
            !it.is_straight() || (it.effects.reads | it.effects.writes).meets(Registers::FLAGS)
        };
        let reader = self.instructions[setter + 1..].iter().take(REACH).find(is_in_the_way);
        reader.is_some_and(|it| {
            matches!(it.form, Form::Jump(Some(EQUAL | UNEQUAL), _) | Form::Exit(EQUAL | UNEQUAL))
        })
    }

    /// Takes the shortest of the forms that do the same.
    fn shorten(&mut self, at: usize, needed: Registers) {
        let Some(mut binary) = self.instructions[at].binary() else { return };
        let Binary { operator, size, to, from } = binary;
        match (operator, to, from) {
            (Operator::Move, Operand::Register(_), Operand::Constant(0))
                if size >= 4 && !needed.meets(Registers::FLAGS) =>
            {
                binary = Binary { operator: Operator::Xor, size: 4, to, from: to }
            }
            (Operator::Move, Operand::Register(_), Operand::Constant(0..)) if size == 8 => binary.size = 4,
            (Operator::Test, _, Operand::Constant(mask @ 0..=0xff))
                if size != 1
                    && to.address().is_none_or(Address::is_in_frame)
                    && (mask < 0x80 || self.only_asks_for_zero(at)) =>
            {
                (binary.size, binary.from) = (1, Operand::Constant((mask as i8).into()))
            }
            _ => return,
        }
        self.instructions[at].rewrite(binary, &mut self.bytes);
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
        from.register()
            .filter(|&it| !needed.meets(it) && slot.address().is_some_and(Address::is_in_frame))?;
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

    /// Merges a copy and a short shift of it to the left.
    fn scale_copy(&mut self, at: usize, needed: Registers) -> Option<()> {
        let Instruction { form: Form::Other(other), start, len, .. } = self.instructions[at] else {
            return None;
        };
        let (size, shift) = match self.bytes[start as usize..][..len.into()] {
            [0x48 | 0x49, 0xc1, 0xe0..0xe8, shift @ 1..4] => (8, shift),
            [0x41, 0xc1, 0xe0..0xe8, shift @ 1..4] | [0xc1, 0xe0..0xe8, shift @ 1..4] => (4, shift),
            _ => return None,
        };
        let to = Some(other.numbers[1]).filter(|_| !needed.meets(Registers::FLAGS))?;
        let (copy, binary) = self.movable_definition(at, to)?;
        let index = binary.from.register().filter(|it| !Registers::RESERVED.meets(*it))?;
        (binary.operator == Operator::Move && binary.size >= size).then_some(())?;
        let from = Operand::Memory(Address { base: None, index: Some(index), shift, offset: 0 });
        self.instructions[copy].remove();
        self.instructions[at]
            .rewrite(Binary { operator: Operator::Address, size, from, ..binary }, &mut self.bytes);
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
                    Some(address) if address.is_in_frame() => memory != Memory::Writes,
                    // Other threads could tell.
                    Some(_) => memory == Memory::None,
                };
                return (may_pass && !written.meets(effects.reads)).then_some((at, binary));
            }
            let is_private = match form {
                Form::Binary(binary) => {
                    binary.from.address().is_some_and(|it| it.is_in_frame() || it.base.is_none())
                }
                Form::Gone | Form::Other(_) => false,
                _ => return None,
            };
            (!effects.reads.meets(register)).then_some(())?;
            written |= effects.writes;
            memory = memory.max(if is_private { Memory::None } else { effects.memory });
        }
        None
    }
}

/// Whether it fills a register from what cannot fault, and what no other thread changes.
fn is_private_move(instruction: &Instruction) -> bool {
    let is_private =
        |it: Binary| it.operator == Operator::Move && it.from.address().is_none_or(Address::is_in_frame);
    instruction.is_pure() && instruction.binary().is_some_and(is_private)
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
            let is_in_frame = definition.from.address()?.is_in_frame();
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
        (to, from) if to == register && from == register && !user.operator.replaces() => {
            let compared =
                Binary { operator: Operator::Compare, to: memory, from: Operand::Constant(0), ..user };
            (user.operator == Operator::Test).then_some(compared)
        }
        (to, from) if from == register && (to != from || user.size >= 4) => {
            Some(Binary { from: memory, ..user })
        }
        _ => (user.to == register && user.operator.compares()).then_some(Binary { to: memory, ..user }),
    }
}
