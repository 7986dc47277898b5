//! A function's instructions with values in the place of registers. Each value is defined once.

use std::ops::Range;

use cranelift_codegen::entity::{EntityRef, PrimaryMap, entity_impl};

use super::super::Machine;
use super::super::instruction::{Field, Instruction};
use super::super::register::{Register, Registers};
use super::graph::{BlockId, EdgeId};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(u32);
entity_impl!(Value);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Extended by its sign. It has no definition, and lives only where it is used.
    Constant(i32),
    /// What the pinned register holds all along. It needs no care either.
    Context,
    /// What the instruction at this position gives, wherever it runs. It is made anew and never stored.
    Repeatable(u32),
    Computed,
    /// What arrives at the start of this block, and may differ by the edge.
    Parameter(BlockId),
}

#[derive(Clone, Copy)]
pub struct Facts {
    pub kind: Kind,
    /// So many of its low bits may be other than zero.
    pub width: u8,
    /// The register in which its next use wants it.
    pub wish: Option<Register>,
    /// A value that is made from it in place, or that it becomes.
    pub heir: Option<Value>,
    /// Whether it lives across a call that is not rare.
    pub crosses_call: bool,
    /// The registers that other operations need while it lives, apart from calls and rare ones.
    pub threats: Registers,
}

/// Where an instruction has an operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seat {
    Field(Field),
    Fixed(Register),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// It is read from a register.
    Register,
    /// It is read from a register or from memory.
    Either,
    /// Likewise, or it may be a constant.
    Any,
    /// It is read from a register, or is a constant. The other operand is in memory.
    Stored,
    /// It is read from a register that the next operand replaces it in.
    Tied,
    Written,
}

/// A position in a block, counted in operations. Past the block's end it is a guess.
pub type Time = u32;
/// The next use of a value that has none.
pub const NEVER: Time = Time::MAX;

#[derive(Clone, Copy)]
pub struct Operand {
    pub value: Value,
    pub seat: Seat,
    pub need: Need,
    /// When the value is next needed in a register.
    pub next: Time,
}

/// What may be made of an operation, apart from its instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freedom {
    None,
    /// Its first two operands may change places.
    Commutes,
    /// That too, and it is a sum whose flags are not needed, which may go to any register.
    Sum,
    /// It only defines a repeatable value, and takes no code.
    Vanishes,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Both,
    /// It computes an operand of a cold call, or hands that over.
    Cold,
    /// It has been removed.
    Neither,
}

#[derive(Clone)]
pub struct Operation {
    /// The position of its instruction.
    pub at: u32,
    pub operands: Range<u32>,
    /// The registers that it changes, whatever its fields name.
    pub clobbers: Registers,
    pub freedom: Freedom,
    pub way: Way,
    /// Whether it can go if nothing needs the values that it writes.
    pub is_pure: bool,
}

#[derive(Clone, Copy)]
pub struct Live {
    pub value: Value,
    pub next: Time,
}

#[derive(Clone, Default)]
pub struct Body {
    pub operations: Range<u32>,
    /// The values that live at its start.
    pub lives: Range<u32>,
    /// So many of the first are its parameters.
    pub parameters: u32,
    /// Whether the flags at its start are needed.
    pub needs_flags: bool,
    /// Whether it comes after all others, so that the branch before it can fall through.
    pub lies_aside: bool,
}

#[derive(Default)]
pub struct Code {
    pub values: PrimaryMap<Value, Facts>,
    pub bodies: PrimaryMap<BlockId, Body>,
    pub operations: Vec<Operation>,
    pub operands: Vec<Operand>,
    pub lives: Vec<Live>,
    /// By edge, where the values for the parameters of its target start among the `arguments`.
    pub first_arguments: PrimaryMap<EdgeId, u32>,
    pub arguments: Vec<Value>,
    /// The values in the registers at the function's entry.
    pub entry: Vec<(Register, Value)>,
    /// The offsets at which Cranelift keeps vector registers in the frame, ascending.
    pub vector_slots: Vec<i32>,
}

pub fn span(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Code {
    pub fn add(&mut self, kind: Kind, width: u8) -> Value {
        self.values.push(Facts {
            kind,
            width,
            wish: None,
            heir: None,
            crosses_call: false,
            threats: Registers::NONE,
        })
    }

    /// Gives an operation other operands, and an instruction that is added to those of the machine.
    pub fn replace(&mut self, at: usize, machine: &mut Machine, new: Instruction, operands: &[Operand]) {
        let (operation, first) = (&mut self.operations[at], self.operands.len() as u32);
        self.operands.extend(operands);
        (operation.at, operation.operands, operation.freedom) =
            (machine.instructions.len() as u32, first..self.operands.len() as u32, Freedom::None);
        machine.instructions.push(new);
    }

    /// By value. Each block that it enters counts as one.
    pub fn count_uses(&self) -> Vec<u8> {
        let mut uses = vec![0u8; self.values.len()];
        let present = self.operations.iter().filter(|it| it.way != Way::Neither);
        let read =
            present.flat_map(|it| self.operands(it)).filter(|it| it.need != Need::Written).map(|it| it.value);
        for value in
            read.chain(self.arguments.iter().copied()).chain(self.lives.iter().map(|live| live.value))
        {
            uses[value.index()] = uses[value.index()].saturating_add(1);
        }
        uses
    }

    /// Whether it has a definition and a life.
    pub fn is_tracked(&self, value: Value) -> bool {
        !matches!(self.values[value].kind, Kind::Constant(_) | Kind::Context)
    }

    /// Whether it needs a word of the frame while it has no register.
    pub fn needs_slot(&self, value: Value) -> bool {
        matches!(self.values[value].kind, Kind::Computed | Kind::Parameter(_))
    }

    pub fn operations(&self, block: BlockId) -> &[Operation] {
        &self.operations[span(&self.bodies[block].operations)]
    }

    pub fn operands(&self, operation: &Operation) -> &[Operand] {
        &self.operands[span(&operation.operands)]
    }

    pub fn lives(&self, block: BlockId) -> &[Live] {
        &self.lives[span(&self.bodies[block].lives)]
    }

    /// What an edge gives the parameters of its target.
    pub fn arguments(&self, edge: EdgeId, to: BlockId) -> &[Value] {
        &self.arguments[self.first_arguments[edge] as usize..][..self.bodies[to].parameters as usize]
    }

    /// What lives at the start of a block, each with the value that it has on this edge there.
    pub fn arrivals(&self, edge: EdgeId, to: BlockId) -> impl Iterator<Item = (Live, Value)> {
        let arguments = self.arguments(edge, to);
        let lives = self.lives(to).iter().enumerate().filter(|(_, live)| live.next != NEVER);
        lives.map(|(position, &live)| (live, arguments.get(position).copied().unwrap_or(live.value)))
    }
}
