//! The bytes of a local, and their state, as SSA variables.
//!
//! A local is cut into *pieces*, so that each access covers whole ones. A piece has a value and a state, an
//! integer of its width whose bytes are those of a shadow without pointers. Each word that may hold a pointer
//! also has an authority, and a flag that says whether it does.

use std::ops::Range;

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{InstBuilder, Type, Value};
use runtime::memory::Authority;

use crate::clif::Emitter;
use crate::clif::ssa::{Ssa, Variable};
use crate::optimize::edit::Constants;

/// How a local, or a copy, is cut.
#[derive(Clone, Default)]
pub struct Cuts {
    /// A bit for each offset at which a piece starts.
    pub starts: u128,
    /// The floats that are accessed, by offset.
    pub floats: Vec<(u32, Type)>,
    /// Whether a word may hold a pointer.
    pub holds_pointers: bool,
}

impl Cuts {
    pub fn cut(&mut self, bytes: &Range<u32>) {
        self.starts |=
            [bytes.start, bytes.end].iter().fold(0, |bits, &at| bits | 1u128.checked_shl(at).unwrap_or(0));
    }

    /// Takes over how other bytes of that length are cut. Tells whether that changed anything.
    pub fn adopt(&mut self, start: u32, other: &Cuts, bytes: &Range<u32>) -> bool {
        let before = (self.starts, self.floats.len(), self.holds_pointers);
        self.starts |= (other.starts >> bytes.start & (u128::MAX >> (128 - bytes.len()))) << start;
        for &(at, ty) in other.floats.iter().filter(|(at, _)| bytes.contains(at)) {
            self.note(at - bytes.start + start, ty);
        }
        self.holds_pointers |= other.holds_pointers;
        before != (self.starts, self.floats.len(), self.holds_pointers)
    }

    pub fn note(&mut self, at: u32, ty: Type) {
        if ty.is_float() && self.floats.iter().all(|known| known.0 != at) {
            self.floats.push((at, ty));
        }
    }

    /// The offset and type of each piece: a power of two in size, within one word.
    pub fn pieces(&self, size: u32) -> impl Iterator<Item = (u32, Type)> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let at = Some(next).filter(|&at| at < size)?;
            let to_cut = (self.starts >> at >> 1).trailing_zeros() + 1;
            let bytes = 1 << to_cut.min(size - at).min(8 - at % 8).ilog2();
            next += bytes;
            let float = self.floats.iter().find(|&&(start, ty)| (start, ty.bytes()) == (at, bytes));
            Some((at, float.map_or(Type::int_with_byte_size(bytes as u16)?, |float| float.1)))
        })
    }
}

/// A piece's value and state, at an offset.
#[derive(Clone, Copy)]
pub struct Piece<T> {
    pub at: u32,
    pub ty: Type,
    pub value: T,
    pub state: T,
    /// An `i8` that is 0 if all its bytes are plain numbers, so that a load needs no closer look.
    pub doubt: T,
}

/// Whether a word holds a whole pointer, and then its authority.
#[derive(Clone, Copy)]
pub struct Cell<T> {
    pub holds: T,
    pub authority: T,
}

/// The variables of a local.
pub struct Registers {
    pub pieces: Vec<Piece<Variable>>,
    /// Empty if it never holds a pointer.
    pub cells: Vec<Cell<Variable>>,
    /// Whether C may have written its bytes.
    pub taint: Variable,
}

impl Registers {
    pub fn new(ssa: &mut Ssa, cuts: &Cuts, size: u32) -> Self {
        let mut variable = |ty| ssa.variable(ty, false);
        let pieces = cuts
            .pieces(size)
            .map(|(at, ty)| Piece {
                at,
                ty,
                value: variable(ty),
                state: variable(ty.as_int()),
                doubt: variable(I8),
            })
            .collect();
        let words = if cuts.holds_pointers { size / 8 } else { 0 };
        Registers {
            pieces,
            cells: (0..words).map(|_| Cell { holds: variable(I8), authority: variable(I64) }).collect(),
            taint: variable(I64),
        }
    }

    pub fn pieces_in(&self, bytes: &Range<u32>) -> impl Iterator<Item = Piece<Variable>> {
        self.pieces.iter().copied().filter(|piece| bytes.contains(&piece.at))
    }

    /// The cells that the bytes touch, with their offsets.
    pub fn cells_in(&self, bytes: &Range<u32>) -> impl Iterator<Item = (u32, Cell<Variable>)> {
        (0..)
            .step_by(8)
            .zip(self.cells.iter().copied())
            .filter(|(at, _)| *at < bytes.end && bytes.start < at + 8 && !bytes.is_empty())
    }
}

/// Bytes on their way from one place to another, with offsets from the start of the copy.
pub struct Load {
    pub pieces: Vec<Piece<Value>>,
    /// One for each whole word; `None` where it is known to hold no pointer.
    pub cells: Vec<Option<Cell<Value>>>,
    pub taint: Value,
}

/// The value of a type at an offset, from parts at their offsets. Bytes that no part has are `filler`s.
pub fn assemble(
    emit: &mut Emitter,
    parts: impl Iterator<Item = (u32, Value)>,
    at: u32,
    ty: Type,
    filler: u8,
) -> Value {
    let (int, wanted) = (ty.as_int(), at..at + ty.bytes());
    let (mut whole, mut missing) = (None, u128::MAX);
    for (start, part) in parts {
        let part_type = emit.type_of(part);
        let overlap = start.max(wanted.start)..(start + part_type.bytes()).min(wanted.end);
        if overlap == wanted && part_type.bytes() == ty.bytes() {
            return emit.reinterpret(part, ty);
        }
        if overlap.is_empty() {
            continue;
        }
        missing &= !(u128::MAX >> (128 - 8 * overlap.len()) << (8 * (overlap.start - at)));
        let mut bits = emit.reinterpret(part, part_type.as_int());
        if overlap.start > start {
            bits = emit.ins().ushr_imm_u(bits, i64::from(8 * (overlap.start - start)));
        }
        bits = emit.resize(bits, int, false);
        if overlap.start > at {
            let count = emit.word(u64::from(8 * (overlap.start - at)));
            bits = emit.ins().ishl(bits, count);
        }
        whole = Some(whole.map_or(bits, |whole| emit.ins().bor(whole, bits)));
    }
    let rest = emit.constant(int, missing & u128::from_le_bytes([filler; 16]));
    let whole = whole.map_or(rest, |whole| if filler == 0 { whole } else { emit.ins().bor(whole, rest) });
    emit.reinterpret(whole, ty)
}

impl Load {
    pub fn value(&self, emit: &mut Emitter, at: u32, ty: Type) -> Value {
        assemble(emit, self.pieces.iter().map(|piece| (piece.at, piece.value)), at, ty, 0)
    }

    pub fn state(&self, emit: &mut Emitter, at: u32, ty: Type) -> Value {
        assemble(emit, self.pieces.iter().map(|piece| (piece.at, piece.state)), at, ty.as_int(), 0xff)
    }

    pub fn doubt(&self, emit: &mut Emitter, at: u32, ty: Type) -> Value {
        let none = emit.constant(I8, 0);
        let overlapping =
            self.pieces.iter().filter(|piece| piece.at < at + ty.bytes() && at < piece.at + piece.ty.bytes());
        overlapping.fold(none, |any, piece| emit.ins().bor(any, piece.doubt))
    }

    /// The state of a word, as a shadow has it.
    pub fn shadow(&self, emit: &mut Emitter, word: usize) -> Value {
        let bytes = self.state(emit, 8 * word as u32, I64);
        self.cells
            .get(word)
            .copied()
            .flatten()
            .map_or(bytes, |cell| emit.ins().select(cell.holds, cell.authority, bytes))
    }
}

/// Splits a word of a shadow into the state of its bytes and its cell.
pub fn split_shadow(emit: &mut Emitter, shadow: Value) -> (Value, Cell<Value>) {
    let (tag, data) = (emit.ins().band_imm_u(shadow, 3), emit.word(u64::MAX));
    let holds = emit.ins().icmp_imm_u(IntCC::Equal, tag, Authority::TAG as i64);
    (emit.ins().select(holds, data, shadow), Cell { holds, authority: shadow })
}

/// Reads and writes variables where an emitter stands.
pub struct Variables<'a> {
    pub emit: Emitter<'a>,
    pub ssa: Ssa,
    /// Shared, so that a variable which only ever gets one constant is seen to have it.
    pub constants: Constants,
}

impl Variables<'_> {
    pub fn get(&mut self, variable: Variable) -> Value {
        let block = self.emit.current_block().expect("the emitter stands in a block");
        self.ssa.read(self.emit.func, block, variable).value
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        let block = self.emit.current_block().expect("the emitter stands in a block");
        self.ssa.write(block, variable, value);
    }

    pub fn set_constant(&mut self, variable: Variable, ty: Type, bits: u128) {
        let value = self.constants.get(self.emit.func, ty, bits as u64);
        self.set(variable, value);
    }
}
