//! Finding the end of a string, or a byte in it, without leaving its allocation.

use core::ffi::c_int;

use super::memory::{self, byte_at};
use super::{Call, short};
use crate::arch::{CHUNK, Chunk};
use crate::memory::Pointer;
use crate::trap::Outcome;

/// Past this many bytes, the C library's wider vectors pay for a call.
const SHORT: usize = 48;

unsafe extern "C" {
    fn memchr(start: usize, byte: c_int, len: usize) -> usize;
}

/// The offset of the first byte that is one of two; at least `limit` if there is none before that.
///
/// # Safety
/// The bytes are readable up to that one or to the limit.
#[inline(always)]
pub unsafe fn position_of_either(start: usize, limit: usize, [one, other]: [u8; 2]) -> usize {
    let mut offset = 0;
    while offset < limit {
        // SAFETY: no earlier byte ended the search, so this one is readable.
        match unsafe { Chunk::at(start + offset) }.map(|chunk| chunk.holds(one) | chunk.holds(other)) {
            Some(0) => offset += CHUNK,
            Some(found) => return offset + found.trailing_zeros() as usize,
            // SAFETY: as above.
            None if [one, other].contains(&unsafe { byte_at(start + offset) }) => break,
            None => offset += 1,
        }
    }
    offset
}

/// The offset of the first such byte, or else `limit`.
///
/// # Safety
/// The bytes are readable up to that one or to the limit.
#[inline(always)]
pub unsafe fn position(start: usize, limit: usize, byte: u8) -> usize {
    // SAFETY: as promised by the caller; `memchr` stops at the byte too.
    unsafe {
        let near = position_of_either(start, limit.min(SHORT), [byte; 2]);
        if near < SHORT || limit <= SHORT {
            return near.min(limit);
        }
        memchr(start + SHORT, byte.into(), limit - SHORT).checked_sub(start).unwrap_or(limit)
    }
}

/// A string of C's, without its NUL.
///
/// # Safety
/// It is terminated, and outlives the slice.
pub unsafe fn c_text<'a>(address: usize) -> &'a [u8] {
    // SAFETY: as promised by the caller.
    unsafe { core::slice::from_raw_parts(address as *const u8, position(address, memory::UNBOUNDED, 0)) }
}

impl<'a> Call<'a> {
    /// Checks a search that read up to and including the byte at `stop`, or else all of `most` bytes.
    #[inline(always)]
    pub(super) fn check_search(&self, start: Pointer, stop: usize, most: usize, extent: usize) -> Outcome {
        let read = most.min(stop + 1);
        self.check_set(start, read.min(extent))?;
        if read > extent { Err(memory::out_of_bounds(start)) } else { Ok(()) }
    }

    /// The offset of the first such byte, or else `most`. Checks all that it read.
    #[inline(always)]
    pub(super) fn find(&self, start: Pointer, byte: u8, most: usize) -> Outcome<usize> {
        if most == 0 {
            return Ok(0);
        }
        let extent = self.extent(start)?;
        // SAFETY: the limit lies in the allocation; for foreign memory the program vouches.
        let stop = unsafe { position(start.address, most.min(extent), byte) };
        self.check_search(start, stop, most, extent).map(|()| stop)
    }

    #[inline(never)]
    fn measure(&self, start: Pointer, most: usize) -> Outcome<usize> {
        self.find(start, 0, most)
    }

    /// A checked string without its NUL, or its first `most` bytes. The slice is good until the next write.
    #[inline]
    pub(super) fn text_up_to(&self, start: Pointer, most: usize) -> Outcome<&'a [u8]> {
        Ok(
            match short::find::<{ short::FEW }>(start, 0, most)
                .map_or_else(|| self.measure(start, most), Ok)?
            {
                0 => &[],
                // SAFETY: the bytes were just checked.
                len => unsafe { core::slice::from_raw_parts(start.address as *const u8, len) },
            },
        )
    }

    #[inline]
    pub(super) fn text(&self, start: Pointer) -> Outcome<&'a [u8]> {
        self.text_up_to(start, usize::MAX)
    }

    /// The number of leading bytes that pass a test, which NUL does not. Checks all that it read.
    #[inline]
    pub(super) fn count_while(&self, start: Pointer, mut passes: impl FnMut(u8) -> bool) -> Outcome<usize> {
        let extent = self.extent(start)?;
        // SAFETY: the byte lies in the allocation; for foreign memory the program vouches.
        let stop = (0..extent).find(|offset| !passes(unsafe { byte_at(start.address + offset) }));
        let stop = stop.unwrap_or(extent);
        self.check_search(start, stop, usize::MAX, extent).map(|()| stop)
    }
}
