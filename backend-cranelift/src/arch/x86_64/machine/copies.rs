//! Follows values through registers and the frame, and drops the moves and extensions that change nothing.
//!
//! What is known goes along each jump forwards, and ends where one leads back. A detour counts as straight code, since both ways make its moves.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Machine;
use super::instruction::{Address, Binary, Form, Instruction, Label, Memory, Operand, Operator};
use super::register::{Register, Registers};
use crate::clif::Role;

/// How many words of the frame are remembered.
const SLOTS: usize = 16;

/// A word that is equal to any other with its name.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Word {
    name: u32,
    /// So many of its low bytes may be other than zero.
    width: u8,
}

#[derive(Clone)]
struct Known {
    registers: [Word; Register::COUNT],
    /// When each register was written.
    times: [u32; Register::COUNT],
    slots: SmallVec<[(i32, Word); SLOTS]>,
    clock: u32,
}

impl Known {
    fn fresh(&mut self, width: u8) -> Word {
        self.clock += 1;
        Word { name: self.clock, width }
    }

    fn set(&mut self, register: Register, word: Word) {
        self.clock += 1;
        (self.registers[register.index()], self.times[register.index()]) = (word, self.clock);
    }

    fn forget(&mut self, registers: Registers) {
        for register in registers.iter() {
            let word = self.fresh(8);
            self.set(register, word);
        }
    }

    /// Keeps what also holds on another way.
    fn meet(&mut self, other: &Known) {
        self.clock = self.clock.max(other.clock);
        let (first, mut pairs) = (self.clock + 1, SmallVec::<[[Word; 2]; SLOTS]>::new());
        let mut common = |own: Word, other: Word| {
            if own == other {
                return own;
            }
            let position = pairs.iter().position(|&pair| pair == [own, other]).unwrap_or_else(|| {
                pairs.push([own, other]);
                pairs.len() - 1
            });
            Word { name: first + position as u32, width: own.width.max(other.width) }
        };
        self.registers = std::array::from_fn(|index| common(self.registers[index], other.registers[index]));
        self.slots.retain(|(offset, word)| other.slot(*offset).map(|it| *word = common(*word, it)).is_some());
        self.clock += pairs.len() as u32;
    }

    /// The register that has held the word longest.
    fn holder(&self, word: Word) -> Option<Register> {
        let holders = Registers::GENERAL.iter().filter(|it| self.registers[it.index()] == word);
        holders.min_by_key(|it| self.times[it.index()])
    }

    fn original(&self, register: Register) -> Register {
        let word = self.registers[register.index()];
        // Only a copy is younger than its word by more than a tick.
        let is_copy = self.times[register.index()] > word.name + 1;
        is_copy.then(|| self.holder(word)).flatten().unwrap_or(register)
    }

    fn slot(&self, offset: i32) -> Option<Word> {
        self.slots.iter().find(|(at, _)| *at == offset).map(|&(_, word)| word)
    }

    fn remember(&mut self, offset: i32, word: Word) {
        if self.slots.len() == SLOTS {
            self.slots.remove(0);
        }
        self.slots.push((offset, word));
    }

    /// An operand that is only read, from where its value has been longest.
    fn source(&self, operand: Operand) -> Operand {
        let original = |register| self.original(register);
        match operand {
            Operand::Register(register) => Operand::Register(original(register)),
            Operand::Memory(it) => {
                Operand::Memory(Address { base: it.base.map(original), index: it.index.map(original), ..it })
            }
            Operand::Constant(_) => operand,
        }
    }

    fn simplify(&self, mut binary: Binary) -> Binary {
        let Binary { operator, size, to, from } = binary;
        match (operator, to, from) {
            (Operator::Xor, ..) if to == from => return Binary { size: size.min(4), ..binary },
            (Operator::Move, Operand::Register(_), Operand::Constant(0..)) => binary.size = size.min(4),
            (Operator::Test, Operand::Register(_), Operand::Constant(0..0x80)) => binary.size = 1,
            _ => {}
        }
        binary.from = self.source(from);
        if operator.compares() || to.address().is_some() {
            binary.to = self.source(to);
        }
        let slot = from.address().and_then(Address::in_frame).filter(|_| operator != Operator::Address);
        if let Some(register) = slot.and_then(|offset| self.holder(self.slot(offset)?)) {
            binary.from = Operand::Register(register);
        }
        // The widest value that it leaves as it is.
        let kept = match operator {
            Operator::Move | Operator::Extend { signed: false, .. } => binary.source_size(),
            Operator::Extend { signed: true, from } => from - 1,
            _ => 0,
        };
        match (to, binary.from) {
            (Operand::Register(_), Operand::Register(source))
                if size >= 4 && self.registers[source.index()].width <= kept =>
            {
                Binary::move_word(to, binary.from)
            }
            _ => binary,
        }
    }

    /// Follows a move of a whole word. Tells whether its destination held that already, or `None` if it is no such move.
    fn follow(&mut self, Binary { operator, size, to, from }: Binary) -> Option<bool> {
        let is_frame = |register| [Register::RSP, Register::RBP].contains(&register);
        (operator == Operator::Move && size == 8).then_some(())?;
        match (to, from) {
            (Operand::Register(to), _) if Registers::RESERVED.meets(to) => None,
            (_, Operand::Register(from)) if is_frame(from) => None,
            (Operand::Register(to), Operand::Register(from)) => {
                let word = self.registers[from.index()];
                let is_there = self.registers[to.index()] == word;
                if !is_there {
                    self.set(to, word);
                }
                Some(is_there)
            }
            (Operand::Register(to), Operand::Memory(address)) => {
                let offset = address.in_frame()?;
                let word = self.slot(offset).unwrap_or_else(|| {
                    let word = self.fresh(8);
                    self.remember(offset, word);
                    word
                });
                self.set(to, word);
                Some(false)
            }
            (Operand::Memory(address), Operand::Register(from)) => {
                let (offset, word) = (address.in_frame()?, self.registers[from.index()]);
                let is_there = self.slot(offset) == Some(word);
                self.overwrite(offset, 8);
                self.remember(offset, word);
                Some(is_there)
            }
            _ => None,
        }
    }

    fn overwrite(&mut self, offset: i32, size: u8) {
        self.slots.retain(|(at, _)| !(-7..i64::from(size)).contains(&(i64::from(*at) - i64::from(offset))));
    }

    /// Follows anything else.
    fn run(&mut self, instruction: &Instruction, is_frame_named: bool) {
        let effects = instruction.effects;
        let (stored, size) = match instruction.form {
            Form::Binary(binary) => (binary.to.address(), binary.size),
            Form::Other(address) => (address, 16),
            _ => (None, 0),
        };
        match stored.map(|address| (address.base, address.in_frame())) {
            _ if effects.writes.meets(Register::RSP) => self.slots.clear(),
            _ if effects.memory != Memory::Writes || instruction.role.is_some_and(Role::is_cold) => {}
            Some((_, Some(offset))) => self.overwrite(offset, size),
            Some((base, None)) if !is_frame_named && base != Some(Register::RSP) => {}
            _ => self.slots.clear(),
        }
        // Even a call that preserves registers may give the context another value.
        self.forget(if instruction.form == Form::Call { Registers::GENERAL } else { effects.writes });
        if let Form::Binary(Binary { operator, size: size @ 4.., to: Operand::Register(to), from }) =
            instruction.form
        {
            self.registers[to.index()].width = match (operator, from) {
                _ if operator.compares() => return,
                (Operator::Extend { signed: false, from }, _) => from,
                (Operator::And | Operator::Move, Operand::Constant(0..=0xff)) => 1,
                (Operator::And | Operator::Move, Operand::Constant(0..=0xffff)) => 2,
                _ => size,
            };
        }
    }
}

impl Machine {
    fn backward_targets(&self) -> FxHashSet<Label> {
        let targets = (0..)
            .zip(&self.instructions)
            .map(|(at, it)| self.targets(it).iter().filter(move |&&target| target <= at));
        targets.flatten().copied().collect()
    }

    pub(super) fn drop_copies(&mut self) {
        let frame = Registers::from(Register::RSP) | Register::RBP;
        // Whether anything but the stack pointer may lead into the frame.
        let is_frame_named = self.instructions.iter().any(|instruction| match instruction.form {
            Form::Binary(Binary { to: Operand::Register(to), .. }) if frame.meets(to) => false,
            Form::Binary(
                Binary { operator: Operator::Address, from, .. }
                | Binary { from: from @ Operand::Register(_), .. },
            ) => frame.meets(from.registers()),
            Form::Binary(Binary { to, .. }) => to.registers().meets(Register::RBP),
            Form::Other(Some(address)) => address.registers().meets(Register::RBP),
            _ => false,
        });
        let blank = Word { name: 0, width: 8 };
        let mut known = Known { registers: [blank; _], times: [0; _], slots: SmallVec::new(), clock: 0 };
        let (returned_to, mut ahead) = (self.backward_targets(), FxHashMap::<Label, Known>::default());
        let mut is_reached = false;
        for position in 0..self.instructions.len() {
            let (clock, instruction) = (known.clock, &self.instructions[position]);
            match instruction.is_target.then(|| ahead.remove(&(position as Label))).flatten() {
                Some(other) if is_reached => known.meet(&other),
                Some(other) => (known, is_reached) = (Known { clock, ..other }, true),
                None => {}
            }
            if !is_reached || instruction.is_target && returned_to.contains(&(position as Label)) {
                known.forget(Registers::GENERAL);
                known.slots.clear();
            }
            is_reached = instruction.may_go_on();
            for &target in self.targets(instruction) {
                if target as usize > position && self.instructions[target as usize].role != Some(Role::Exit) {
                    known.clock = ahead
                        .entry(target)
                        .and_modify(|it| it.meet(&known))
                        .or_insert_with(|| known.clone())
                        .clock;
                }
            }
            let instruction = &mut self.instructions[position];
            let Some(binary) = instruction.binary().filter(|_| instruction.role != Some(Role::Volatile))
            else {
                known.run(instruction, is_frame_named);
                continue;
            };
            let simpler = known.simplify(binary);
            // Cranelift gives some small constants four bytes.
            if simpler != binary
                || matches!(binary.from, Operand::Constant(-128..=127)) && instruction.len > 5
            {
                instruction.rewrite(simpler, &mut self.bytes);
            }
            match instruction.role.is_none().then(|| known.follow(simpler)).flatten() {
                Some(true) => instruction.remove(),
                Some(false) => {}
                None => known.run(instruction, is_frame_named),
            }
        }
    }
}
