//! The authority of the pointers that an allocation holds.
//!
//! A whole, aligned pointer has its authority in the shadow or, where C may overwrite it, in a record
//! beside its address. Any other byte of a pointer is a fragment.

use core::cell::Cell;
use core::slice;

use super::descriptor::{flag, zeroed};
use super::state::{Bytes, DATA, FRAGMENT, is_authority, word_of};
use super::{Authority, Descriptor, Pointer};
use crate::trap::Outcome;

/// An address and its authority; zeros where no pointer was stored.
pub(super) type Record = [usize; 2];

/// One byte of a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fragment {
    pub of: Pointer,
    pub index: usize,
}

/// The word at an address that was checked.
pub(super) fn load_word(address: usize) -> usize {
    // SAFETY: callers pass eight bytes of a live allocation.
    unsafe { (address as *const usize).read_unaligned() }
}

fn authority(bits: usize) -> Authority {
    // SAFETY: only authorities are written into records and tagged shadow words.
    unsafe { Authority::from_bits(bits) }
}

impl Descriptor {
    fn words(&self) -> Bytes {
        word_of(self.base.get())..self.end().next_multiple_of(8)
    }

    #[inline]
    pub(super) fn has_records(&self) -> bool {
        self.extra.get().is_some_and(|extra| extra.records.get() != 0)
    }

    /// The records of the words that the bytes touch.
    #[inline]
    fn records(&self, bytes: Bytes) -> &[Cell<Record>] {
        let Some(extra) = self.extra.get().filter(|_| self.has_records()) else { return &[] };
        let first = extra.records.get().wrapping_add(2 * word_of(bytes.start));
        // SAFETY: there is a record for each word of the allocation.
        unsafe { slice::from_raw_parts(first as *const _, bytes.end.div_ceil(8) - bytes.start / 8) }
    }

    fn put_record(&self, word: usize, value: Pointer) -> Outcome {
        if !self.has_records() {
            let (extra, words) = (self.extra()?, self.words());
            self.set(flag::SCATTERED);
            extra.record_table.set(zeroed(words.len() / 8)?);
            extra.records.set((extra.record_table.get() as usize).wrapping_sub(2 * words.start));
        }
        self.records(word..word + 8)[0].set([value.address, value.authority.bits()]);
        Ok(())
    }

    #[inline]
    pub(super) fn erase_records(&self, bytes: Bytes) {
        self.records(bytes)
            .iter()
            .filter(|record| record.get()[1] != 0)
            .for_each(|record| record.set([0; 2]));
    }

    fn fragment_slot(&self, address: usize) -> Outcome<*mut Fragment> {
        let extra = self.extra()?;
        if extra.fragments.get().is_null() {
            self.set(flag::SCATTERED);
            extra.fragments.set(zeroed(self.size.get())?);
        }
        Ok(extra.fragments.get().wrapping_add(address - self.base.get()))
    }

    /// Marks a byte that is no part of a whole pointer as a fragment.
    pub(super) fn put_fragment(&self, address: usize, fragment: Fragment) -> Outcome {
        self.need_shadow()?;
        // SAFETY: the table has an entry for each byte.
        unsafe { self.fragment_slot(address)?.write(fragment) };
        self.fill_shadow(address..address + 1, FRAGMENT);
        self.close_prefix();
        Ok(())
    }

    /// The whole pointer in an aligned word.
    #[inline]
    pub(super) fn pointer_in(&self, word: usize) -> Option<Pointer> {
        if self.has_shadow() && is_authority(self.shadow_word(word).get()) {
            return Some(Pointer {
                address: load_word(word),
                authority: authority(self.shadow_word(word).get()),
            });
        }
        let [address, bits] = self.records(word..word + 8).first()?.get();
        (bits != 0 && address == load_word(word)).then(|| Pointer { address, authority: authority(bits) })
    }

    /// Which byte of which pointer lies at an address.
    pub(super) fn fragment_at(&self, address: usize) -> Option<Fragment> {
        if let Some(of) = self.pointer_in(word_of(address)) {
            return Some(Fragment { of, index: address % 8 });
        }
        // SAFETY: the entry was written when the shadow was marked.
        self.is_pointer_byte(address).then(|| Some(unsafe { self.fragment_slot(address).ok()?.read() }))?
    }

    /// The authority of the pointer at an address, if all its bytes stem from one stored pointer.
    #[inline]
    pub(super) fn authority_at(&self, address: usize) -> Option<Authority> {
        if let Some(whole) = address.is_multiple_of(8).then(|| self.pointer_in(address)).flatten() {
            return Some(whole.authority);
        }
        let of = self.fragment_at(address)?.of;
        let in_order = (0..8).all(|index| self.fragment_at(address + index) == Some(Fragment { of, index }));
        (in_order && of.address == load_word(address)).then_some(of.authority)
    }

    /// Breaks up the whole pointers that the bytes overlap only in part.
    #[inline]
    pub(super) fn cut_edges(&self, bytes: Bytes, exact: bool) -> Outcome {
        for edge in [bytes.start, bytes.end] {
            if !edge.is_multiple_of(8) && is_authority(self.shadow_word(edge).get()) {
                self.cut(word_of(edge), exact)?;
            }
        }
        Ok(())
    }

    fn cut(&self, word: usize, exact: bool) -> Outcome {
        let pointer = self.pointer_in(word).filter(|pointer| exact && pointer.address != 0);
        self.fill_shadow(word..word + 8, DATA);
        pointer.map_or(Ok(()), |of| {
            (0..8).try_for_each(|index| self.put_fragment(word + index, Fragment { of, index }))
        })
    }

    /// Records that a pointer is about to be written at an address.
    #[inline]
    pub(super) fn put_pointer(&self, address: usize, value: Pointer) -> Outcome {
        if !address.is_multiple_of(8) {
            self.set_data(address..address + 8, true)?;
            (0..8).try_for_each(|index| self.put_fragment(address + index, Fragment { of: value, index }))
        } else if self.has(flag::RECORDED) {
            self.set_data(address..address + 8, true)?;
            self.put_record(address, value)
        } else {
            self.need_shadow()?;
            self.shadow_word(address).set(value.authority.bits());
            self.close_prefix();
            Ok(())
        }
    }

    /// Visits each pointer, whole or not, that the allocation holds.
    pub(super) fn each_pointer(&self, mut visit: impl FnMut(Authority) -> Outcome) -> Outcome {
        let in_shadow = self.has_shadow() && self.read_end.get() == 0;
        if in_shadow && self.has_fragments() {
            (self.base.get()..self.end())
                .filter_map(|at| self.fragment_at(at))
                .try_for_each(|part| visit(part.of.authority))
        } else if in_shadow || self.has_records() {
            self.words()
                .step_by(8)
                .filter_map(|word| self.pointer_in(word))
                .try_for_each(|whole| visit(whole.authority))
        } else {
            Ok(())
        }
    }

    /// Makes every byte initialised, and moves the whole pointers from the shadow into records.
    pub(super) fn hand_over(&self, ones: usize) -> Outcome {
        if self.has_shadow() && self.read_end.get() == 0 {
            for word in self.words().step_by(8) {
                self.pointer_in(word).map_or(Ok(()), |whole| self.put_record(word, whole))?;
            }
        }
        self.set(flag::RECORDED | flag::FROM_C);
        self.use_prefix(self.end(), ones);
        self.drop_table(|extra| &extra.shadow);
        self.drop_table(|extra| &extra.bitmap);
        Ok(())
    }
}
