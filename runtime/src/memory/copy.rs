//! Copying and filling bytes, with their state and their authority.

use super::header::flag;
use super::state::{self, Bytes, Ends, FROM_C, PIECE, POINTER, SPECIAL, UNSET};
use super::{Intent, Pointer};
use crate::Context;
use crate::arch::Chunk;
use crate::trap::{Cause, Fault, Outcome};

/// A longer copy from plain numbers does not look whether some came from C by an earlier copy.
const LONG: usize = 1024;

/// A copy of a few bytes. Generated code hands it to a routine as one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SmallCopy {
    /// At least one.
    pub len: u8,
    /// What the addresses of the destination and the source must be multiples of.
    pub aligns: [u32; 2],
    /// Whether the two may overlap.
    pub may_overlap: bool,
}

impl SmallCopy {
    /// The word that stands for it.
    pub fn encode(self) -> u32 {
        let [to, from] = self.aligns.map(|align| align.ilog2() as u8);
        u32::from_le_bytes([self.len, to, from, self.may_overlap.into()])
    }

    pub(crate) fn decode(word: u32) -> Self {
        let [len, to, from, may_overlap] = word.to_le_bytes();
        SmallCopy { len, aligns: [to, from].map(|align| 1 << (align % 32)), may_overlap: may_overlap != 0 }
    }
}

impl Pointer {
    /// Makes a copy of a few numbers that C has not written, as most copies are. `None` for any other.
    #[inline(always)]
    pub(crate) fn copy_few_numbers(self, from: Pointer, len: usize, may_overlap: bool) -> Option<()> {
        match len {
            ..8 => match len {
                4.. => self.copy_ends::<u32>(from, len, may_overlap),
                2..4 => self.copy_ends::<u16>(from, len, may_overlap),
                1 => self.copy_ends::<u8>(from, len, may_overlap),
                0 => Some(()),
            },
            8..=16 => self.copy_ends::<u64>(from, len, may_overlap),
            17..=32 => self.copy_ends::<Chunk>(from, len, may_overlap),
            _ => None,
        }
    }

    /// The same, for a length that its first and its last `T` cover.
    #[inline(always)]
    fn copy_ends<T: Copy + Default + PartialEq>(
        self,
        from: Pointer,
        len: usize,
        may_overlap: bool,
    ) -> Option<()> {
        if !may_overlap && self.address.wrapping_sub(from.address).wrapping_add(len - 1) <= 2 * (len - 1) {
            return None;
        }
        // SAFETY: each side is checked before it is used, a sink reaches that far too, and states are any bits.
        unsafe {
            if from.authority.header().has(flag::FROM_C)
                || !Ends::<T>::read(from.states_of_few(len)?, len).are_zeros()
                || self.authority.is_read_only()
            {
                return None;
            }
            Ends::<T>::fill(self.states_of_few(len)?, 0, len);
            Ends::<T>::read(from.address, len).write(self.address, len);
        }
        Some(())
    }

    #[inline]
    pub(crate) fn fill(self, byte: u8, len: usize, align: usize) -> Outcome {
        if len != 0 {
            self.check(len, align, Intent::Write)?.set_numbers();
            // SAFETY: the bytes were checked.
            unsafe { state::fill(self.address, byte, len) };
        }
        Ok(())
    }
}

impl Context {
    /// `aligns` are those of the destination and the source.
    #[inline(always)]
    pub(crate) fn copy(
        &self,
        to: Pointer,
        from: Pointer,
        len: usize,
        aligns: [usize; 2],
        may_overlap: bool,
    ) -> Outcome {
        if len == 0 {
            return Ok(());
        }
        let source = from.check(len, aligns[1], Intent::Read)?;
        let target = to.check(len, aligns[0], Intent::Write)?;
        let is_ours = || !source.header.has(flag::FOREIGN) || !target.header.has(flag::FOREIGN);
        if !may_overlap && to.address.abs_diff(from.address) < len && is_ours() {
            return Err(Fault::at(Cause::OverlappingCopy, to));
        }
        self.copy_bytes(target, source)
    }

    /// Copies between checked bytes of one length.
    #[inline(always)]
    pub(super) fn copy_bytes(&self, to: Bytes, from: Bytes) -> Outcome {
        let any = if from.header.has(flag::PLAIN) && from.len > LONG { 0 } else { from.any() };
        let taint = if from.header.has(flag::FROM_C) { FROM_C } else { 0 };
        match any & SPECIAL {
            0 if any | taint == 0 => to.set_numbers(),
            0 => to.set_state(FROM_C),
            _ => self.copy_states(to, from, any, taint)?,
        }
        // SAFETY: both were checked.
        unsafe { state::copy(to.start, from.start, from.len) };
        Ok(())
    }

    #[inline(never)]
    fn copy_states(&self, to: Bytes, from: Bytes, any: u8, taint: u8) -> Outcome {
        let is_exposed = to.header.has(flag::EXPOSED);
        if is_exposed {
            from.each_pointer(|cell, held| self.expose_reachable(cell.pointer_with(held)))?;
        }
        if !to.admit_states() {
            return Ok(());
        }
        let has_pointers = any & POINTER != 0;
        let is_cut = || {
            if (to.start | from.start | from.len).is_multiple_of(8) {
                return false;
            }
            let (head, tail) =
                ((from.start.wrapping_neg() % 8).min(from.len), ((from.start + from.len) % 8).min(from.len));
            to.start % 8 != from.start % 8
                || (from.part(0, head).any() | from.part(from.len - tail, tail).any()) & POINTER != 0
        };
        if any & PIECE != 0 || has_pointers && is_cut() {
            copy_pieces(to, from)?;
        } else {
            // SAFETY: both have planes of that length. Each pointer's word is copied whole.
            unsafe {
                if has_pointers {
                    state::copy(to.authority_slot(), from.authority_slot(), from.len);
                }
                state::copy(to.states(), from.states(), from.len);
            }
        }
        if taint != 0 {
            // SAFETY: the destination has planes, and nothing else uses these bytes now.
            unsafe { core::slice::from_raw_parts_mut(to.states() as *mut u8, to.len) }
                .iter_mut()
                .for_each(|state| *state |= taint);
        }
        if is_exposed && any & UNSET != 0 {
            to.settle();
        }
        Ok(())
    }
}

/// Copies states where a pointer may be cut or lose its alignment.
fn copy_pieces(to: Bytes, from: Bytes) -> Outcome {
    // Steps go against the direction of the move, so that an overlap is read before it is written.
    let (backwards, mut done) = (to.start > from.start, 0);
    while done < from.len {
        let word = if backwards { (from.len - done).wrapping_sub(8) } else { done };
        if from.len - done >= 8 && copy_word(to.part(word, 8), from.part(word, 8))? {
            done += 8;
            continue;
        }
        let byte = if backwards { from.len - done - 1 } else { done };
        match (to.part(byte, 1), from.part(byte, 1)) {
            (to, from) if let Some(piece) = from.piece() => to.put_piece(piece)?,
            (to, from) => to.set_state(from.state_word() as u8),
        }
        done += 1;
    }
    Ok(())
}

/// Copies the states of eight bytes that are one pointer, or no part of any.
fn copy_word(to: Bytes, from: Bytes) -> Outcome<bool> {
    // SAFETY: both were checked and have planes. No byte has been copied yet.
    unsafe {
        let address = state::load(from.start) as usize;
        if from.any() & (POINTER | PIECE) == 0 {
            state::store(to.states(), from.state_word());
        } else if let Some(authority) = from.authority_of(address) {
            to.put_authority(Pointer { address, authority })?;
        } else {
            return Ok(false);
        }
    }
    Ok(true)
}
