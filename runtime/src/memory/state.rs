//! Which bytes of an allocation are initialised.
//!
//! The prefix alone says so until a hole or a pointer appears. From then on a shadow does, whose bytes are
//! [`UNSET`], [`DATA`] or [`FRAGMENT`]; the shadow of an aligned word that holds a whole pointer is that
//! pointer's authority. The prefix then only saves looking, and may lag. A huge allocation with holes gets
//! a bitmap instead, which is slower and an eighth of the size.
//!
//! Generated code keeps limits and shadow addresses in registers across loads and stores of numbers, so
//! those never shrink a limit or free a shadow.

use core::cell::Cell;
use core::ops::Range;
use core::slice;

use super::descriptor::{flag, zeroed};
use super::{Authority, Descriptor};
use crate::trap::Outcome;

pub(super) const UNSET: u8 = 0;
pub(super) const DATA: u8 = 0xff;
/// An initialised byte of a pointer that is not whole or not aligned.
pub(super) const FRAGMENT: u8 = 0xfe;
/// An allocation up to this size has its shadow behind its descriptor, from the start.
pub(super) const SMALL: usize = 256;
const HUGE: usize = if cfg!(test) { 512 } else { 128 << 20 };

/// Addresses of bytes inside one allocation.
pub(super) type Bytes = Range<usize>;

/// The start of the aligned word around an address.
#[inline]
pub(super) fn word_of(address: usize) -> usize {
    address & !7
}

#[inline]
pub(super) fn is_authority(shadow: usize) -> bool {
    shadow & 3 == Authority::TAG
}

impl Descriptor {
    #[inline]
    pub(super) fn has_shadow(&self) -> bool {
        self.mask.get() != 0
    }

    #[inline]
    pub(super) fn prefix_end(&self) -> usize {
        self.read_end.get().saturating_sub(self.authority().bits()).max(self.base.get())
    }

    #[inline]
    fn set_prefix(&self, end: usize) {
        let limit = self.limit(end);
        self.read_end.set(limit);
        self.write_end.set(if self.has(flag::READ_ONLY) { 0 } else { limit });
        if !self.has_shadow() {
            self.shadow_read_end.set(limit);
            self.shadow_write_end.set(self.write_end.get());
        }
    }

    /// Gives up the prefix, which may hold no pointer.
    #[inline]
    pub(super) fn close_prefix(&self) {
        self.read_end.set(0);
        self.write_end.set(0);
    }

    #[inline]
    pub(super) fn shorten_prefix(&self, end: usize) {
        if end < self.prefix_end() {
            self.set_prefix(end);
        }
    }

    /// Lets the prefix alone describe the allocation.
    #[inline]
    pub(super) fn use_prefix(&self, end: usize, ones: usize) {
        self.shadow.set(ones);
        self.mask.set(0);
        self.pointer_end.set(0);
        self.set_prefix(end);
    }

    /// Lets the shadow at `start` describe the allocation.
    #[inline]
    pub(super) fn use_shadow(&self, start: usize) {
        let limit = self.limit(self.end());
        self.shadow.set(start.wrapping_sub(word_of(self.base.get())));
        self.mask.set(!0);
        self.shadow_read_end.set(limit);
        self.shadow_write_end.set(if self.has(flag::READ_ONLY) { 0 } else { limit });
        self.pointer_end.set(if self.has(flag::READ_ONLY | flag::RECORDED) { 0 } else { limit });
    }

    /// The shadow of some bytes, which may reach to the words' boundaries around the allocation.
    #[inline]
    pub(super) fn shadow_of(&self, bytes: Bytes) -> &[Cell<u8>] {
        debug_assert!(self.has_shadow() && word_of(self.base.get()) <= bytes.start);
        debug_assert!(bytes.end <= self.end().next_multiple_of(8));
        // SAFETY: the shadow covers those words, and lives until the allocation ends or is exposed.
        unsafe { slice::from_raw_parts(self.shadow.get().wrapping_add(bytes.start) as *const _, bytes.len()) }
    }

    /// The shadow of the aligned word around an address.
    #[inline]
    pub(super) fn shadow_word(&self, address: usize) -> &Cell<usize> {
        let word = word_of(address);
        // SAFETY: the eight bytes are a part of the shadow, which is aligned like the allocation.
        unsafe { &*self.shadow_of(word..word + 8).as_ptr().cast() }
    }

    #[inline]
    pub(super) fn fill_shadow(&self, bytes: Bytes, state: u8) {
        self.shadow_of(bytes).iter().for_each(|byte| byte.set(state));
    }

    pub(super) fn bitmap(&self) -> Option<&[Cell<u8>]> {
        let bits = self.extra.get()?.bitmap.get();
        // SAFETY: a bitmap has that length, and lives until a shadow replaces it.
        (!bits.is_null()).then(|| unsafe { slice::from_raw_parts(bits.cast(), self.size.get().div_ceil(8)) })
    }

    fn fill_bitmap(&self, bitmap: &[Cell<u8>], bytes: Bytes, set: bool) {
        let (mut offset, end) = (bytes.start - self.base.get(), bytes.end - self.base.get());
        while offset < end {
            let count = (8 - offset % 8).min(end - offset);
            let (cell, bits) = (&bitmap[offset / 8], (0xff >> (8 - count)) << (offset % 8));
            cell.set(if set { cell.get() | bits } else { cell.get() & !bits });
            offset += count;
        }
    }

    /// Frees the tables that the prefix or a shadow has made needless.
    pub(super) fn drop_table(&self, table: impl Fn(&super::descriptor::Extra) -> &Cell<*mut u8>) {
        if let Some(extra) = self.extra.get() {
            // SAFETY: the table is null or came from `calloc`, and nothing refers to it any more.
            unsafe { crate::libc::free(table(extra).replace(core::ptr::null_mut())) };
        }
    }

    #[inline]
    pub(super) fn need_shadow(&self) -> Outcome {
        if self.has_shadow() { Ok(()) } else { self.make_shadow() }
    }

    fn make_shadow(&self) -> Outcome {
        let (first, prefix_end) = (word_of(self.base.get()), self.prefix_end());
        let len = self.end().next_multiple_of(8) - first;
        if self.size.get() <= SMALL && len <= self.room() {
            self.use_shadow(self.room_start());
            self.fill_shadow(first..first + len, UNSET);
        } else {
            let extra = self.extra()?;
            extra.shadow.set(zeroed(len)?);
            self.use_shadow(extra.shadow.get() as usize);
        }
        self.fill_shadow(self.base.get()..prefix_end, DATA);
        if let Some(bitmap) = self.bitmap() {
            let set = |address: &usize| self.bit(bitmap, *address);
            (prefix_end..self.end())
                .filter(set)
                .for_each(|address| self.fill_shadow(address..address + 1, DATA));
            self.drop_table(|extra| &extra.bitmap);
        }
        Ok(())
    }

    fn bit(&self, bitmap: &[Cell<u8>], address: usize) -> bool {
        let offset = address - self.base.get();
        bitmap[offset / 8].get() >> (offset % 8) & 1 != 0
    }

    /// Prepares for a hole.
    fn need_map(&self) -> Outcome {
        if self.has_shadow() || self.bitmap().is_some() {
            return Ok(());
        }
        if self.size.get() < HUGE {
            return self.make_shadow();
        }
        self.extra()?.bitmap.set(zeroed(self.size.get().div_ceil(8))?);
        Ok(())
    }

    /// The end of the run of initialised bytes without pointers that starts `bytes`.
    #[inline]
    pub(super) fn data_end(&self, bytes: Bytes) -> usize {
        let mut at = bytes.start.max(self.prefix_end());
        if at >= bytes.end {
            return bytes.end;
        }
        if self.has_shadow() {
            while at < bytes.end {
                let word = self.shadow_word(at).get();
                if is_authority(word) {
                    break;
                }
                let run = (word >> (at % 8 * 8)).trailing_ones() as usize / 8;
                at += run;
                if run == 0 || !at.is_multiple_of(8) {
                    break;
                }
            }
        } else if let Some(bitmap) = self.bitmap() {
            while at < bytes.end && self.bit(bitmap, at) {
                let offset = at - self.base.get();
                at += if bitmap[offset / 8].get() == 0xff { 8 - offset % 8 } else { 1 };
            }
        }
        at.min(bytes.end)
    }

    /// Whether a byte that [`Self::data_end`] stopped at is a part of a pointer.
    pub(super) fn is_pointer_byte(&self, address: usize) -> bool {
        self.has_shadow()
            && (is_authority(self.shadow_word(address).get())
                || self.shadow_of(address..address + 1)[0].get() == FRAGMENT)
    }

    /// The first uninitialised byte.
    pub(super) fn first_unset(&self, bytes: Bytes) -> Option<usize> {
        let mut at = self.data_end(bytes.clone());
        while at < bytes.end && self.is_pointer_byte(at) {
            at = self.data_end(at + 1..bytes.end);
        }
        (at < bytes.end).then_some(at)
    }

    #[inline]
    pub(super) fn advance_prefix(&self) {
        if self.write_end.get() != 0 {
            self.set_prefix(self.data_end(self.prefix_end()..self.end()));
        }
    }

    /// Records that the bytes, of which there is at least one, hold numbers. With `exact`, what is left of a
    /// pointer that they cut keeps its share of the authority.
    #[inline]
    pub(super) fn set_data(&self, bytes: Bytes, exact: bool) -> Outcome {
        self.erase_records(bytes.clone());
        let prefix_end = self.prefix_end();
        if bytes.end <= prefix_end {
            return Ok(());
        }
        if bytes.start > prefix_end {
            self.need_map()?;
        }
        if self.has_shadow() {
            self.cut_edges(bytes.clone(), exact)?;
            self.fill_shadow(bytes.clone(), DATA);
        } else if let Some(bitmap) = self.bitmap().filter(|_| bytes.start > prefix_end) {
            self.fill_bitmap(bitmap, bytes.clone(), true);
        }
        if bytes.start <= prefix_end && (self.write_end.get() != 0 || bytes.len() == self.size.get()) {
            self.set_prefix(bytes.end);
            self.advance_prefix();
        }
        Ok(())
    }

    /// Records that the bytes, of which there is at least one, have no value.
    #[inline]
    pub(super) fn set_unset(&self, bytes: Bytes) -> Outcome {
        self.forget_pattern();
        self.erase_records(bytes.clone());
        let prefix_end = self.prefix_end();
        if bytes.end < prefix_end {
            self.need_map()?;
        }
        if self.has_shadow() {
            self.cut_edges(bytes.clone(), true)?;
            self.fill_shadow(bytes.clone(), UNSET);
        } else if let Some(bitmap) = self.bitmap() {
            self.fill_bitmap(bitmap, bytes.clone(), false);
            self.fill_bitmap(bitmap, bytes.end..prefix_end.max(bytes.end), true);
        }
        if bytes.start < prefix_end || bytes.len() == self.size.get() {
            self.set_prefix(bytes.start);
        }
        Ok(())
    }
}
