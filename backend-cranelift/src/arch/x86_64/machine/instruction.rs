//! One instruction, as far as we understand it.

use super::register::{Register, Registers};
use crate::clif::Role;

/// `base + (index << shift) + offset`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// Without one or an index, the address lies a distance from the code, and the instruction's [`Link`] tells which.
    pub base: Option<Register>,
    pub index: Option<Register>,
    pub shift: u8,
    pub offset: i32,
}

impl Address {
    pub fn at(base: Register, offset: i32) -> Self {
        Address { base: Some(base), index: None, shift: 0, offset }
    }

    pub fn registers(self) -> Registers {
        Registers::from(self.base) | self.index
    }

    /// Whether it is a constant place in the frame.
    pub fn is_in_frame(self) -> bool {
        matches!(self.base, Some(Register::RSP | Register::RBP)) && self.index.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    Memory(Address),
    /// Extended by its sign. It is never a destination.
    Constant(i32),
}

impl Operand {
    /// Those that it is, or that its address is made of.
    pub fn registers(self) -> Registers {
        match self {
            Operand::Register(register) => register.into(),
            Operand::Memory(address) => address.registers(),
            Operand::Constant(_) => Registers::NONE,
        }
    }

    pub fn register(self) -> Option<Register> {
        if let Operand::Register(register) = self { Some(register) } else { None }
    }

    pub fn address(self) -> Option<Address> {
        if let Operand::Memory(address) = self { Some(address) } else { None }
    }
}

/// The first eight are in the order of their opcodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Or,
    AddWithCarry,
    SubtractWithBorrow,
    And,
    Subtract,
    Xor,
    Compare,
    Test,
    /// Into a register, and not by a constant.
    Multiply,
    Move,
    /// From so many bytes into a register.
    Extend {
        signed: bool,
        from: u8,
    },
    /// `lea`
    Address,
}

impl Operator {
    /// Whether the destination's old value plays no part.
    pub fn replaces(self) -> bool {
        matches!(self, Operator::Move | Operator::Extend { .. } | Operator::Address)
    }

    /// Whether its operands may change places.
    pub fn commutes(self) -> bool {
        matches!(self, Operator::Add | Operator::Or | Operator::And | Operator::Xor | Operator::Multiply)
    }

    /// Whether it sets only the flags.
    pub fn compares(self) -> bool {
        matches!(self, Operator::Compare | Operator::Test)
    }
}

/// What an instruction does with a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    /// It reads and writes.
    Update,
}

/// Where an instruction names a general register, which could as well be another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    First,
    /// Memory may take its place.
    Second,
    Third,
    Base,
    Index,
}

impl Field {
    pub const ALL: [Field; 5] = [Field::First, Field::Second, Field::Third, Field::Base, Field::Index];
}

/// By [`Field`].
pub type Fields = [Option<(Register, Use)>; 5];

fn fields([first, second, third]: [Option<(Register, Use)>; 3], address: Option<Address>) -> Fields {
    let [base, index] = address.map_or([None; 2], |it| [it.base, it.index]).map(|it| Some((it?, Use::Read)));
    [first, second, third, base, index]
}

/// An integer instruction that we can also write. At most one operand is in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binary {
    pub operator: Operator,
    /// Of the destination, in bytes.
    pub size: u8,
    pub to: Operand,
    pub from: Operand,
}

impl Binary {
    pub fn move_word(to: Operand, from: Operand) -> Self {
        Binary { operator: Operator::Move, size: 8, to, from }
    }

    /// How many bytes of its source it reads.
    pub fn source_size(self) -> u8 {
        if let Operator::Extend { from, .. } = self.operator { from } else { self.size }
    }

    pub fn address(self) -> Option<Address> {
        self.to.address().or(self.from.address())
    }

    /// Whether it gives a register the value zero, whatever that held.
    pub fn clears(self) -> bool {
        self.operator == Operator::Xor && self.to == self.from && self.size >= 4
    }

    /// The destination is the first, and the source the second.
    pub fn fields(self) -> Fields {
        let usage = match self.operator {
            operator if operator.compares() => Use::Read,
            operator if operator.replaces() && self.size >= 4 || self.clears() => Use::Write,
            _ => Use::Update,
        };
        let source = self.from.register().filter(|_| !self.clears());
        fields(
            [self.to.register().map(|it| (it, usage)), source.map(|it| (it, Use::Read)), None],
            self.address(),
        )
    }

    /// Its effects apart from those on its fields.
    pub fn implied(self) -> Effects {
        let operator = self.operator;
        let memory = match (self.to, self.address()) {
            (Operand::Memory(_), _) if !operator.compares() => Memory::Writes,
            (_, Some(_)) if operator != Operator::Address => Memory::Reads,
            _ => Memory::None,
        };
        let flags_if = |holds| if holds { Registers::FLAGS } else { Registers::NONE };
        let carries = matches!(operator, Operator::AddWithCarry | Operator::SubtractWithBorrow);
        Effects { reads: flags_if(carries), writes: flags_if(!operator.replaces()), memory }
    }

    pub fn effects(self) -> Effects {
        self.implied().with(self.fields())
    }
}

/// Any other instruction that is no jump. We know which registers it uses, and can give it others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Other {
    /// What stands in the first three fields. It may be a vector register or a part of the opcode.
    pub numbers: [Register; 3],
    /// For those that name general registers.
    pub uses: [Option<Use>; 3],
    pub address: Option<Address>,
    /// Its effects apart from those on its fields.
    pub implied: Effects,
    /// Whether it does no more than write general registers and flags.
    pub is_pure: bool,
    /// So many of the low bits of its results may be other than zero.
    pub width: u8,
    /// Whether it could read its second field from a word in memory.
    pub takes_memory: bool,
    pub encoding: Encoding,
}

/// Where the fields of an [`Other`] lie among its bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Encoding {
    /// Where the old prefixes end, and any that extends the fields starts.
    pub prefixes: u8,
    /// The start and the end of the operands. They are equal if the second field lies in the opcode before them.
    pub operands: [u8; 2],
    /// Whether a field may name the low byte of a register.
    pub has_bytes: bool,
}

impl Other {
    pub fn fields(self) -> Fields {
        fields(std::array::from_fn(|field| Some((self.numbers[field], self.uses[field]?))), self.address)
    }

    pub fn effects(self) -> Effects {
        self.implied.with(self.fields())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Memory {
    None,
    Reads,
    /// It may also read.
    Writes,
}

/// A register that is only partly or perhaps written also counts as read, unless Cranelift has no use for the rest. So it is
/// with the flags, which it sets anew, with a narrow result, and with the count of the bits of zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects {
    pub reads: Registers,
    pub writes: Registers,
    pub memory: Memory,
}

impl Effects {
    pub const NONE: Effects = Effects::reading(Registers::NONE);

    pub const fn reading(reads: Registers) -> Self {
        Effects { reads, writes: Registers::NONE, memory: Memory::None }
    }

    fn with(mut self, fields: Fields) -> Self {
        for (register, usage) in fields.into_iter().flatten() {
            self.reads |= (usage != Use::Write).then_some(register);
            self.writes |= (usage != Use::Read).then_some(register);
        }
        self
    }
}

/// Those of jumps, as opcodes have them. The lowest bit negates one.
pub mod condition {
    pub const BELOW: u8 = 2;
    pub const EQUAL: u8 = 4;
    pub const UNEQUAL: u8 = 5;
    pub const ABOVE: u8 = 7;
    pub const LESS: u8 = 12;
    pub const GREATER: u8 = 15;
}

/// The position of an instruction in its function.
pub type Label = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// It has been removed, and its label leads to the next.
    Gone,
    Binary(Binary),
    Other(Other),
    /// With the register that holds its target, if one does.
    Call(Option<Register>),
    /// With its [`condition`].
    Jump(Option<u8>, Label),
    /// A jump on this condition to the cold way of its detour, which has no label yet.
    Exit(u8),
    /// It leaves the function, unless a table follows.
    ComputedJump(Register),
    /// The distances from here to a stretch of the function's `cases`.
    Table(u32, u32),
    Return,
    /// It never goes on in this function.
    End,
}

/// What the field of four bytes in an instruction leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    None,
    /// A position among the function's relocations.
    Relocation(u32),
    /// What Cranelift put at this offset: a constant, or the next table.
    Data(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub form: Form,
    pub effects: Effects,
    /// For a call: the registers that its arguments may take.
    pub arguments: Registers,
    pub link: Link,
    pub role: Option<Role>,
    /// Whether a jump may lead here.
    pub is_target: bool,
    /// Where Cranelift put it, or what it was made from.
    pub origin: u32,
    /// Where its encoding starts among the function's `bytes`. Jumps and tables have none yet.
    pub start: u32,
    pub len: u8,
    /// Where that has the field for the link.
    pub field: u8,
}

impl Instruction {
    pub fn new(form: Form, effects: Effects, origin: u32) -> Self {
        let (link, role, is_target) = (Link::None, None, false);
        Instruction {
            form,
            effects,
            arguments: Registers::NONE,
            link,
            role,
            is_target,
            origin,
            start: origin,
            len: 0,
            field: 0,
        }
    }

    pub fn remove(&mut self) {
        *self =
            Instruction { is_target: self.is_target, ..Self::new(Form::Gone, Effects::NONE, self.origin) };
    }

    /// What it is, if it may be rewritten. A linker counts on the very bytes of what it relocates.
    pub fn binary(&self) -> Option<Binary> {
        match (self.form, self.link) {
            (Form::Binary(binary), Link::None | Link::Data(_)) => Some(binary),
            _ => None,
        }
    }

    pub fn of(binary: Binary, origin: u32, bytes: &mut Vec<u8>) -> Self {
        let mut instruction = Self::new(Form::Gone, Effects::NONE, origin);
        instruction.rewrite(binary, bytes);
        instruction
    }

    pub fn literal(form: Form, effects: Effects, code: &[u8], origin: u32, bytes: &mut Vec<u8>) -> Self {
        let start = bytes.len() as u32;
        bytes.extend(code);
        Instruction { start, len: code.len() as u8, ..Instruction::new(form, effects, origin) }
    }

    pub fn decoded(code: &[u8], origin: u32, bytes: &mut Vec<u8>) -> Self {
        let start = bytes.len() as u32;
        bytes.extend(code);
        Instruction { origin, ..super::decode::instruction(bytes, start).expect("we read what we write") }
    }

    pub fn jump(condition: Option<u8>, target: Label, origin: u32) -> Self {
        let reads = if condition.is_some() { Registers::FLAGS } else { Registers::NONE };
        Self::new(Form::Jump(condition, target), Effects::reading(reads), origin)
    }

    /// Makes it another instruction, whose encoding is added to the bytes.
    pub fn rewrite(&mut self, binary: Binary, bytes: &mut Vec<u8>) {
        let start = bytes.len();
        self.field = super::encode::binary(binary, bytes);
        (self.form, self.effects) = (Form::Binary(binary), binary.effects());
        (self.start, self.len) = (start as u32, (bytes.len() - start) as u8);
    }

    /// Likewise gives an [`Other`] other operands.
    pub fn refill(&mut self, mut other: Other, bytes: &mut Vec<u8>) {
        let (start, mut old) = (bytes.len(), [0; 16]);
        old[..self.len.into()].copy_from_slice(&bytes[self.start as usize..][..self.len.into()]);
        self.field = super::encode::other(&mut other, &old[..self.len.into()], bytes);
        (self.form, self.effects) = (Form::Other(other), other.effects());
        (self.start, self.len) = (start as u32, (bytes.len() - start) as u8);
        debug_assert_eq!(
            super::decode::instruction(bytes, self.start).map(|it| (it.effects, it.len)),
            Some((self.effects, self.len))
        );
    }

    pub fn address(&self) -> Option<Address> {
        match self.form {
            Form::Binary(binary) => binary.address(),
            Form::Other(other) => other.address,
            _ => None,
        }
    }

    /// Whether the one below it may run next. A table counts as the jump that takes it.
    pub fn may_go_on(&self) -> bool {
        !matches!(self.form, Form::Jump(None, _) | Form::Table(..) | Form::Return | Form::End)
    }

    /// Whether it ends the function without leaving it.
    pub fn is_trap(&self) -> bool {
        self.form == Form::End && self.effects.reads == Registers::NONE
    }

    pub fn accesses_memory(&self) -> bool {
        self.effects.memory != Memory::None
    }

    /// Whether it neither jumps nor calls.
    pub fn is_straight(&self) -> bool {
        matches!(self.form, Form::Gone | Form::Binary(_) | Form::Other(_))
    }

    /// Whether it can go if nothing reads the registers that it writes.
    pub fn is_pure(&self) -> bool {
        matches!(self.form, Form::Binary(_) | Form::Other(Other { is_pure: true, .. }))
            && self.effects.memory != Memory::Writes
            && self.role != Some(Role::Volatile)
    }
}
