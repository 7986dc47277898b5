//! The authority of stored pointers, whole and in pieces.
//!
//! A pointer in an aligned word has its authority in the allocation's second plane. A byte of any other, as in a
//! packed struct or after a copy that cut it, is a *piece*: one table for the whole process says where it is from.

use super::atomic::is_seal_of;
use super::header::flag;
use super::state::{self, Bytes, FROM_C, PIECE, POINTER, each, seal};
use super::{Authority, Pointer};
use crate::sparse::Sparse;
use crate::trap::{Fault, Outcome};
use crate::word::Word;

/// The authority and seal of each piece, by the address of its state.
static PIECES: Sparse<[Word; 2]> = Sparse::new();

/// One byte of a stored pointer.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub authority: Authority,
    /// As much of the pointer's seal as was left when it was cut.
    seal: u64,
    index: usize,
}

impl Piece {
    fn belongs_to(self, pointer: Pointer, index: usize) -> bool {
        let left = (self.seal & each(POINTER)) / u64::from(POINTER) * 0xff;
        (self.authority, self.index) == (pointer.authority, index) && (self.seal ^ seal(pointer)) & left == 0
    }
}

impl Bytes {
    /// What the first byte is a part of.
    pub fn piece(self) -> Option<Piece> {
        let state = self.state_word() as u8;
        if state & POINTER != 0 {
            let index = self.start % 8;
            // SAFETY: a whole pointer was stored in this word, so both planes cover it.
            let [seal, authority] =
                [self.states(), self.authority_slot()].map(|at| unsafe { state::load(at - index) });
            return Some(Piece { authority: Authority(authority as usize), seal, index });
        }
        self.listed_piece(state)
    }

    fn listed_piece(self, state: u8) -> Option<Piece> {
        let [authority, seal] = PIECES.get(self.states()).filter(|_| state & PIECE != 0)?;
        Some(Piece {
            authority: Authority(authority.get()),
            seal: seal.get() as u64,
            index: usize::from(state >> 1) % 8,
        })
    }

    /// Makes the first byte a piece. The allocation admits states.
    pub fn put_piece(self, piece: Piece) -> Outcome {
        let [authority, seal] = PIECES.make(self.states()).ok_or(Fault::OUT_OF_MEMORY)?;
        authority.set(piece.authority.bits());
        seal.set(piece.seal as usize);
        self.part(0, 1).set_state(PIECE | (piece.index as u8) << 1 | FROM_C);
        Ok(())
    }

    /// The authority of these eight bytes, if they were stored as one pointer with this address.
    #[inline]
    pub fn authority_of(self, address: usize) -> Option<Authority> {
        let pointer = Pointer { address, authority: self.piece()?.authority };
        let is_whole = self.start.is_multiple_of(8) && self.state_word() == seal(pointer);
        let belongs =
            |index| self.part(index, 1).piece().is_some_and(|piece| piece.belongs_to(pointer, index));
        (is_whole || (0..8).all(belongs)).then_some(pointer.authority)
    }

    /// Records that these eight bytes hold a pointer.
    #[inline]
    pub fn put_authority(self, pointer: Pointer) -> Outcome {
        if !self.admit_states() {
            return Ok(());
        }
        if self.start.is_multiple_of(8) {
            // SAFETY: both planes are as long as the allocation.
            unsafe {
                state::store(self.authority_slot(), pointer.authority.bits() as u64);
                state::store(self.states(), seal(pointer));
            }
            return Ok(());
        }
        let piece = |index| Piece { authority: pointer.authority, seal: seal(pointer), index };
        (0..8).try_for_each(|index| self.part(index, 1).put_piece(piece(index)))
    }

    /// Visits the bytes here of each pointer, or of each stretch of one.
    fn each_cell(self, mut visit: impl FnMut(Bytes) -> Outcome) -> Outcome {
        let mut rest = self;
        while let Some(offset) = rest.find(POINTER | PIECE) {
            rest = rest.part(offset, rest.len - offset);
            let len = if rest.state_word() & each(POINTER) == each(POINTER) { 8 - rest.start % 8 } else { 1 };
            visit(rest.part(0, len))?;
            rest = rest.part(len, rest.len - len);
        }
        Ok(())
    }

    /// The same, with its authority.
    pub fn each_pointer(self, mut visit: impl FnMut(Bytes, Authority) -> Outcome) -> Outcome {
        self.each_cell(|cell| cell.piece().map_or(Ok(()), |piece| visit(cell, piece.authority)))
    }

    /// The same, with its address, for bytes that other threads may be writing. A copy moves whatever lies in the plane
    /// of authorities, so a word there is given only if its seal vouches for it.
    pub fn each_shared_pointer(
        self,
        mut visit: impl FnMut(Bytes, usize, Option<Authority>) -> Outcome,
    ) -> Outcome {
        self.each_cell(|cell| {
            let state = cell.state_word() as u8;
            if state & POINTER == 0 {
                let Some(Piece { authority, .. }) = cell.listed_piece(state) else { return Ok(()) };
                return visit(cell, cell.pointer_with(authority).address, Some(authority));
            }
            // SAFETY: a whole pointer was stored in this word, so the allocation and both planes cover it.
            let [address, sealed, authority] = [cell.start, cell.states(), cell.authority_slot()]
                .map(|at| unsafe { state::load(at - cell.start % 8) });
            let pointer = Pointer { address: address as usize, authority: Authority(authority as usize) };
            visit(cell, pointer.address, is_seal_of(sealed, pointer).then_some(pointer.authority))
        })
    }

    /// The pointer that [`Self::each_pointer`] found here; if this is only a part of it, its allocation's start.
    pub fn pointer_with(self, authority: Authority) -> Pointer {
        // SAFETY: the bytes lie in their allocation.
        let whole = (self.len == 8).then(|| unsafe { state::load(self.start) } as usize);
        Pointer { address: whole.unwrap_or_else(|| authority.header().base.get()), authority }
    }

    /// Whether C may have written any of these at most eight bytes.
    #[inline]
    pub fn may_be_from_c(self) -> bool {
        self.header.has(flag::FROM_C) || self.state_word().to_le_bytes().contains(&FROM_C)
    }
}
