//! The bytes of a local, and their state, as SSA variables.
//!
//! A local is cut into *pieces*, so that each access covers whole ones. A piece has a value and its states, an
//! integer of its width whose bytes are as in memory. Each word that may hold a pointer also has an authority.

use std::ops::Range;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Type, Value};

use crate::clif::Emitter;
use crate::clif::edit::ssa::{Ssa, Variable};

/// How a local, or a copy, is cut.
#[derive(Clone, Default)]
pub struct Cuts {
    /// A bit for each offset at which a piece starts.
    pub starts: u128,
    /// The floats that are accessed, by offset.
    pub floats: Vec<(u32, Type)>,
    /// Whether a word may hold a pointer.
    pub holds_pointers: bool,
    /// Whether a pointer may be loaded from it or copied to memory, at once or by way of other locals.
    pub yields_pointers: bool,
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

    /// Notes a load or store.
    pub fn access(&mut self, bytes: &Range<u32>, ty: Type) {
        self.cut(bytes);
        self.note(bytes.start, ty);
    }

    fn note(&mut self, at: u32, ty: Type) {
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
}

/// The variables of a local.
pub struct Registers {
    pub pieces: Vec<Piece<Variable>>,
    /// One for each whole word; none if it never holds a pointer.
    pub authorities: Vec<Variable>,
}

impl Registers {
    pub fn new(ssa: &mut Ssa, cuts: &Cuts, size: u32) -> Self {
        let mut variable = |ty| ssa.variable(ty);
        let pieces = cuts
            .pieces(size)
            .map(|(at, ty)| Piece { at, ty, value: variable(ty), state: variable(ty.as_int()) })
            .collect();
        let words = if cuts.holds_pointers && cuts.yields_pointers { size / 8 } else { 0 };
        Registers { pieces, authorities: (0..words).map(|_| variable(I64)).collect() }
    }

    /// A bound on how many there are.
    pub fn most(cuts: &Cuts, size: u32) -> usize {
        2 * cuts.pieces(size).count() + size as usize / 8
    }

    pub fn pieces_in(&self, bytes: &Range<u32>) -> impl Iterator<Item = Piece<Variable>> {
        self.pieces.iter().copied().filter(|piece| bytes.contains(&piece.at))
    }

    /// The authority of the word at an offset, if that is a whole one which may hold a pointer.
    pub fn authority_at(&self, offset: u32) -> Option<Variable> {
        self.authorities.get(offset as usize / 8).copied().filter(|_| offset.is_multiple_of(8))
    }
}

/// Bytes on their way from one place to another, with offsets from the start of the copy.
pub struct Transfer {
    pub pieces: Vec<Piece<Value>>,
    /// One for each whole word. Without one, no state of that word is a pointer's.
    pub authorities: Vec<Option<Value>>,
}

/// The value of a type at an offset, from parts at their offsets. Bytes that no part has are zeros.
pub fn assemble(
    emit: &mut Emitter,
    parts: impl IntoIterator<Item = (u32, Value)>,
    at: u32,
    ty: Type,
) -> Value {
    let (int, wanted) = (ty.as_int(), at..at + ty.bytes());
    let mut whole = None;
    for (start, part) in parts {
        let part_type = emit.type_of(part);
        let overlap = start.max(wanted.start)..(start + part_type.bytes()).min(wanted.end);
        if overlap == wanted && part_type.bytes() == ty.bytes() {
            return emit.reinterpret(part, ty);
        }
        if overlap.is_empty() {
            continue;
        }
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
    let whole = whole.unwrap_or_else(|| emit.constant(int, 0));
    emit.reinterpret(whole, ty)
}

impl Transfer {
    pub fn value(&self, emit: &mut Emitter, at: u32, ty: Type) -> Value {
        assemble(emit, self.pieces.iter().map(|piece| (piece.at, piece.value)), at, ty)
    }

    pub fn state(&self, emit: &mut Emitter, at: u32, ty: Type) -> Value {
        assemble(emit, self.pieces.iter().map(|piece| (piece.at, piece.state)), at, ty.as_int())
    }

    pub fn authority_at(&self, offset: u32) -> Option<Value> {
        self.authorities.get(offset as usize / 8).copied().flatten()
    }
}
