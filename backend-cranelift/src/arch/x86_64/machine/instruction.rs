//! One instruction, as far as we understand it.

use super::register::{Register, Registers};
use crate::clif::Role;

/// `base + (index << shift) + offset`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// Without one, the address lies a distance from the code, and the instruction's [`Link`] tells which.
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

    /// Its distance from the stack pointer, if that is a constant.
    pub fn in_frame(self) -> Option<i32> {
        (self.base == Some(Register::RSP) && self.index.is_none()).then_some(self.offset)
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

    /// Whether it sets only the flags.
    pub fn compares(self) -> bool {
        matches!(self, Operator::Compare | Operator::Test)
    }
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

    pub fn effects(self) -> Effects {
        let Binary { operator, size, to, from } = self;
        let written = to.register().filter(|_| !operator.compares());
        let is_cleared = operator == Operator::Xor && to == from;
        let mut reads = from.registers() | to.registers();
        if size >= 4 && written.is_some() && (operator.replaces() || is_cleared) {
            reads = if is_cleared { Registers::NONE } else { from.registers() };
        }
        if matches!(operator, Operator::AddWithCarry | Operator::SubtractWithBorrow) {
            reads |= Registers::FLAGS;
        }
        let memory = match (to, from) {
            (Operand::Memory(_), _) if !operator.compares() => Memory::Writes,
            (Operand::Memory(_), _) | (_, Operand::Memory(_)) if operator != Operator::Address => {
                Memory::Reads
            }
            _ => Memory::None,
        };
        let flags = if operator.replaces() { Registers::NONE } else { Registers::FLAGS };
        Effects { reads, writes: flags | written, memory }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Memory {
    None,
    Reads,
    /// It may also read.
    Writes,
}

/// A register that is only partly or perhaps written also counts as read. The flags do not, as Cranelift sets them anew.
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
    /// Anything else that does no more than write general registers and flags.
    Computation,
    /// Anything else after which the next instruction runs. Its operand in memory, if it has one.
    Other(Option<Address>),
    Call,
    /// With its [`condition`].
    Jump(Option<u8>, Label),
    /// A jump to the address in a register. It leaves the function, unless a table follows.
    ComputedJump,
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
        Instruction { form, effects, link, role, is_target, origin, start: origin, len: 0, field: 0 }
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

    /// Makes it another instruction, whose encoding is added to the bytes.
    pub fn rewrite(&mut self, binary: Binary, bytes: &mut Vec<u8>) {
        let start = bytes.len();
        self.field = super::encode::binary(binary, bytes);
        (self.form, self.effects) = (Form::Binary(binary), binary.effects());
        (self.start, self.len) = (start as u32, (bytes.len() - start) as u8);
    }

    /// Whether the one below it may run next. A table counts as the jump that takes it.
    pub fn may_go_on(&self) -> bool {
        !matches!(self.form, Form::Jump(None, _) | Form::Table(..) | Form::Return | Form::End)
    }

    /// Whether it neither jumps nor calls.
    pub fn is_straight(&self) -> bool {
        matches!(self.form, Form::Gone | Form::Binary(_) | Form::Computation | Form::Other(_))
    }

    /// Whether it can go if nothing reads the registers that it writes.
    pub fn is_pure(&self) -> bool {
        matches!(self.form, Form::Binary(_) | Form::Computation)
            && self.effects.memory != Memory::Writes
            && !matches!(self.role, Some(Role::Volatile | Role::Hint))
    }
}
