//! Finding the end of a string, or a byte in it, without leaving its allocation.

use core::arch::asm;
use core::arch::x86_64::{__m128i, _mm_cmpeq_epi8, _mm_movemask_epi8, _mm_set1_epi8};
use core::ffi::c_int;

use super::{Call, memory, short};
use crate::memory::Pointer;
use crate::memory::state::UNSET;
use crate::trap::Outcome;

pub const CHUNK: usize = 16;
const PAGE: usize = 4096;
/// Past this many bytes, the C library's wider vectors pay for a call.
const SHORT: usize = 48;

unsafe extern "C" {
    fn memchr(start: usize, byte: c_int, len: usize) -> usize;
}

/// Sixteen bytes, of which some may lie past the end of their allocation.
#[derive(Clone, Copy)]
pub struct Chunk(__m128i);

impl Chunk {
    /// `None` if the bytes reach into another page, which may not be there.
    ///
    /// # Safety
    /// The first byte is readable.
    #[inline(always)]
    pub unsafe fn at(address: usize) -> Option<Self> {
        (address % PAGE <= PAGE - CHUNK).then(|| {
            let bytes;
            // SAFETY: all lie in the page of the first. It is assembly, as Rust may not read past an object.
            unsafe {
                asm!("movdqu {}, [{}]", out(xmm_reg) bytes, in(reg) address, options(pure, readonly, nostack, preserves_flags))
            };
            Chunk(bytes)
        })
    }

    #[inline(always)]
    pub fn zeros() -> Self {
        Self::each(0)
    }

    #[inline(always)]
    fn each(byte: u8) -> Self {
        // SAFETY: every x86-64 processor has SSE2.
        Chunk(unsafe { _mm_set1_epi8(byte as i8) })
    }

    /// A bit for each byte that is the same in both.
    #[inline(always)]
    fn equal(self, other: Chunk) -> u32 {
        // SAFETY: as above.
        unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(self.0, other.0)) as u32 }
    }

    /// A bit for each byte that has this value.
    #[inline(always)]
    pub fn holds(self, byte: u8) -> u32 {
        self.equal(Self::each(byte))
    }

    /// A bit for each byte that differs in the two, or at which a string ends.
    #[inline(always)]
    pub fn mismatches(self, other: Chunk, is_text: bool) -> u32 {
        (self.equal(other) ^ 0xffff) | if is_text { self.holds(0) } else { 0 }
    }

    /// For a chunk of states: a bit for each byte that has no value.
    #[inline(always)]
    pub fn unset(self) -> u32 {
        const { assert!(UNSET == 0x80) };
        // SAFETY: as above.
        unsafe { _mm_movemask_epi8(self.0) as u32 }
    }
}

/// # Safety
/// The byte is readable.
#[inline(always)]
pub unsafe fn byte_at(address: usize) -> u8 {
    // SAFETY: as promised by the caller.
    unsafe { (address as *const u8).read() }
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
        Ok(match short::find(start, 0, most).map_or_else(|| self.measure(start, most), Ok)? {
            0 => &[],
            // SAFETY: the bytes were just checked.
            len => unsafe { core::slice::from_raw_parts(start.address as *const u8, len) },
        })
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
