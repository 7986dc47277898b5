//! Searches and comparisons that end within a few bytes, as most do.
//!
//! These look at bytes and their states together, and call nothing. They answer only if every byte that counts is
//! in bounds and set. All else, and so every fault, is left to the methods.

use super::int;
use super::memory::{byte_at, number};
use crate::arch::{CHUNK, Chunk};
use crate::memory::{Pointer, state};

/// Each function reads so many `CHUNKS` at most. After this many, the methods are faster.
pub const FEW: usize = 4;

/// How many bytes a scan may read.
#[derive(Clone, Copy)]
enum Span {
    /// Only those up to the one that ends it need be in bounds.
    UpTo(usize),
    /// All must be in bounds.
    Exactly(usize),
}

impl Span {
    const STRING: Span = Span::UpTo(usize::MAX);
}

/// The first offset that `stops` marks in the chunks at the pointers, if the span has one. The byte there is readable at
/// each pointer. The outer `None` leaves the answer to the methods.
#[inline(always)]
fn scan<const CHUNKS: usize, const N: usize>(
    starts: [Pointer; N],
    span: Span,
    stops: impl Fn([Chunk; N]) -> u32,
) -> Option<Option<usize>> {
    let (Span::UpTo(most) | Span::Exactly(most)) = span;
    if most == 0 || matches!(span, Span::Exactly(_)) && most > i32::MAX as usize {
        return (most == 0).then_some(None);
    }
    let (mut states, mut limit, mut unset) = ([0; N], most, Chunk::zeros());
    for (start, states) in starts.iter().zip(&mut states) {
        let (extent, at) = match span {
            Span::UpTo(_) => start.readable()?,
            Span::Exactly(_) => (most, start.states_of_few(most)?),
        };
        (*states, limit) = (at, limit.min(extent));
        // SAFETY: the byte lies in its allocation, so it has a state, which a chunk follows.
        unset = unset.or(unsafe { Chunk::across_pages(at) });
    }
    const { assert!(state::UNSET == 0x80) };
    for offset in (0..CHUNKS).map(|turn| turn * CHUNK) {
        let mut chunks = [Chunk::zeros(); N];
        for side in 0..N {
            // SAFETY: as above. In foreign memory, no earlier byte ended the scan, and the program vouches for this one.
            unsafe {
                chunks[side] = Chunk::at(starts[side].address + offset)?;
                if offset != 0 {
                    unset = unset.or(Chunk::across_pages(states[side] + offset));
                }
            }
        }
        // No byte of an earlier chunk was unset. The states may miss the cache, so only branches depend on them.
        let [first, set] =
            [stops(chunks), unset.high_bits()].map(|bits| (bits | 1 << CHUNK).trailing_zeros() as usize);
        if offset + first >= limit {
            return (limit == most && offset + set >= limit).then_some(None);
        } else if first < set {
            return Some(Some(offset + first));
        } else if CHUNKS == 1 || set < CHUNK {
            break;
        }
    }
    None
}

/// The offset of the first such byte, or else `most`.
#[inline(always)]
pub fn find<const CHUNKS: usize>(start: Pointer, byte: u8, most: usize) -> Option<usize> {
    scan::<CHUNKS, _>([start], Span::UpTo(most), |[chunk]| chunk.holds(byte)).map(|stop| stop.unwrap_or(most))
}

#[inline(always)]
pub fn strlen<const CHUNKS: usize>(text: Pointer) -> Option<Pointer> {
    find::<CHUNKS>(text, 0, usize::MAX).map(number)
}

#[inline(always)]
pub fn memchr<const CHUNKS: usize>(bytes: Pointer, byte: u32, len: usize) -> Option<Pointer> {
    find::<CHUNKS>(bytes, byte as u8, len).map(|stop| if stop < len { bytes.plus(stop) } else { number(0) })
}

#[inline(always)]
pub fn strchr<const CHUNKS: usize>(text: Pointer, letter: u32) -> Option<Pointer> {
    let stop = text.plus(scan::<CHUNKS, _>([text], Span::STRING, |[chunk]| {
        chunk.holds(letter as u8) | chunk.holds(0)
    })??);
    // SAFETY: the scan stopped at this byte.
    Some(if unsafe { byte_at(stop.address) } == letter as u8 { stop } else { number(0) })
}

#[inline(always)]
fn compare<const CHUNKS: usize>(sides: [Pointer; 2], span: Span, is_text: bool) -> Option<Pointer> {
    let stop = scan::<CHUNKS, _>(sides, span, |[one, other]| one.mismatches(other, is_text))?;
    let Some(stop) = stop else { return Some(int(0)) };
    // SAFETY: the scan stopped at this byte.
    let letter = |side: usize| i32::from(unsafe { byte_at(sides[side].address + stop) });
    Some(int(letter(0) - letter(1)))
}

#[inline(always)]
pub fn strcmp<const CHUNKS: usize>(left: Pointer, right: Pointer) -> Option<Pointer> {
    compare::<CHUNKS>([left, right], Span::STRING, true)
}

#[inline(always)]
pub fn strncmp<const CHUNKS: usize>(left: Pointer, right: Pointer, most: usize) -> Option<Pointer> {
    compare::<CHUNKS>([left, right], Span::UpTo(most), true)
}

#[inline(always)]
pub fn memcmp<const CHUNKS: usize>(left: Pointer, right: Pointer, len: usize) -> Option<Pointer> {
    compare::<CHUNKS>([left, right], Span::Exactly(len), false)
}
