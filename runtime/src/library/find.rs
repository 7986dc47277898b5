//! The functions of `<string.h>` that measure and search. Each reads no further than its answer.

use super::Call;
use super::memory::{byte_at, number};
use super::text::{position, position_of_either};
use crate::memory::Pointer;
use crate::trap::Outcome;

/// How much of a long string `strstr` looks at first.
const WINDOW: usize = 256;

unsafe extern "C" {
    fn memmem(haystack: usize, len: usize, needle: *const u8, needle_len: usize) -> usize;
}

#[inline(always)]
pub fn strlen(call: &Call) -> Outcome<Pointer> {
    call.find(call.pointer(0), 0, usize::MAX).map(number)
}

pub fn strnlen(call: &Call) -> Outcome<Pointer> {
    call.find(call.pointer(0), 0, call.word(1)).map(number)
}

#[inline(always)]
pub fn memchr(call: &Call) -> Outcome<Pointer> {
    let (start, len) = (call.pointer(0), call.word(2));
    let stop = call.find(start, call.word(1) as u8, len)?;
    Ok(if stop < len { start.plus(stop) } else { number(0) })
}

#[inline(always)]
pub fn strchrnul(call: &Call) -> Outcome<Pointer> {
    let start = call.pointer(0);
    let extent = call.extent(start)?;
    // SAFETY: the limit is the allocation's end; for foreign memory the program vouches.
    let stop = unsafe { position_of_either(start.address, extent, [call.word(1) as u8, 0]) };
    call.check_search(start, stop, usize::MAX, extent).map(|()| start.plus(stop))
}

#[inline(always)]
pub fn strchr(call: &Call) -> Outcome<Pointer> {
    let stop = strchrnul(call)?;
    // SAFETY: the search has checked this byte.
    Ok(if unsafe { byte_at(stop.address) } == call.word(1) as u8 { stop } else { number(0) })
}

/// Doubles the part that it searches, so that finding each of many matches does not measure the whole string.
pub fn strstr(call: &Call) -> Outcome<Pointer> {
    let start = call.pointer(0);
    let (extent, needle) = (call.extent(start)?, call.text(call.pointer(1))?);
    let mut window = WINDOW + needle.len();
    loop {
        // SAFETY: both searches stay inside the allocation and the string.
        let (len, found) = unsafe {
            let len = position(start.address, window.min(extent), 0);
            (len, memmem(start.address, len, needle.as_ptr(), needle.len()))
        };
        if let Some(offset) = found.checked_sub(start.address) {
            return call.check_set(start, offset + needle.len()).map(|()| start.plus(offset));
        }
        if len < window {
            return call.check_search(start, len, usize::MAX, extent).map(|()| number(0));
        }
        window *= 2;
    }
}

/// A set of bytes.
pub struct ByteSet([u64; 4]);

impl ByteSet {
    pub fn of(call: &Call, text: Pointer) -> Outcome<Self> {
        let mut bits = [0; 4];
        call.text(text)?.iter().for_each(|&letter| bits[usize::from(letter / 64)] |= 1 << (letter % 64));
        Ok(ByteSet(bits))
    }

    fn contains(&self, letter: u8) -> bool {
        self.0[usize::from(letter / 64)] >> (letter % 64) & 1 != 0
    }

    /// How many letters at the start of a string are in the set.
    pub fn span(&self, call: &Call, start: Pointer) -> Outcome<usize> {
        call.count_while(start, |letter| self.contains(letter))
    }

    /// How many letters at the start of a string are not in the set, and whether the string goes on after them.
    pub fn span_until(&self, call: &Call, start: Pointer) -> Outcome<(usize, bool)> {
        let len = call.count_while(start, |letter| letter != 0 && !self.contains(letter))?;
        // SAFETY: the search has checked this byte.
        Ok((len, unsafe { byte_at(start.address + len) } != 0))
    }
}

pub fn strspn(call: &Call) -> Outcome<Pointer> {
    ByteSet::of(call, call.pointer(1))?.span(call, call.pointer(0)).map(number)
}

pub fn strcspn(call: &Call) -> Outcome<Pointer> {
    ByteSet::of(call, call.pointer(1))?.span_until(call, call.pointer(0)).map(|(len, _)| number(len))
}

pub fn strpbrk(call: &Call) -> Outcome<Pointer> {
    let (len, is_found) = ByteSet::of(call, call.pointer(1))?.span_until(call, call.pointer(0))?;
    Ok(if is_found { call.pointer(0).plus(len) } else { number(0) })
}
