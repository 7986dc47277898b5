//! The functions of `<string.h>` that compare. Each uses no byte after the first difference.

use super::memory::{self, Access, byte_at};
use super::{Call, call_with_words, int};
use crate::arch::{CHUNK, Chunk};
use crate::memory::Pointer;
use crate::trap::Outcome;

/// The first offset at which the two differ, or at which strings end; at least `limit` if there is none before.
///
/// # Safety
/// Both are readable up to that byte or to the limit.
#[inline(always)]
unsafe fn mismatch(left: usize, right: usize, limit: usize, is_text: bool) -> usize {
    let mut offset = 0;
    while offset < limit {
        // SAFETY: no earlier byte ended the comparison, so these are readable.
        if let Some((one, other)) = unsafe { Chunk::at(left + offset).zip(Chunk::at(right + offset)) } {
            match one.mismatches(other, is_text) {
                0 => offset += CHUNK,
                found => return offset + found.trailing_zeros() as usize,
            }
        } else {
            // SAFETY: as above.
            let (one, other) = unsafe { (byte_at(left + offset), byte_at(right + offset)) };
            if one != other || (is_text && one == 0) {
                break;
            }
            offset += 1;
        }
    }
    offset
}

/// How many bytes at the start lie in whole blocks that are equal. The C library has wider vectors for those.
///
/// # Safety
/// Both are readable for that length.
#[inline(always)]
unsafe fn equal_blocks(left: usize, right: usize, len: usize) -> usize {
    const BLOCK: usize = 1024;
    // SAFETY: as promised by the caller.
    let block = |start: usize, index: usize| unsafe {
        core::slice::from_raw_parts((start + index * BLOCK) as *const u8, BLOCK)
    };
    BLOCK * (0..len / BLOCK).take_while(|&index| block(left, index) == block(right, index)).count()
}

/// # Safety
/// If `stop` is below `most`, the byte there is readable in both.
#[inline(always)]
unsafe fn difference(call: &Call, stop: usize, most: usize) -> Pointer {
    // SAFETY: as promised by the caller.
    let letter = |side| i32::from(unsafe { byte_at(call.word(side) + stop) });
    int(if stop < most { letter(0) - letter(1) } else { 0 })
}

#[inline(always)]
pub fn memcmp(call: &Call) -> Outcome<Pointer> {
    let (left, right, len) = (call.pointer(0), call.pointer(1), call.word(2));
    memory::check_bounds(left, len, Access::Read)?;
    memory::check_bounds(right, len, Access::Read)?;
    // SAFETY: both ranges were just checked.
    let stop = unsafe {
        let equal = equal_blocks(left.address, right.address, len);
        equal + mismatch(left.address + equal, right.address + equal, len - equal, false)
    };
    call.check_set(left, len.min(stop + 1))?;
    call.check_set(right, len.min(stop + 1))?;
    // SAFETY: as above.
    Ok(unsafe { difference(call, stop, len) })
}

/// Checks what a comparison of strings reads. `compare` is given how far it may read, and says where it stopped.
#[inline(always)]
fn checked(call: &Call, most: usize, compare: impl FnOnce(usize) -> usize) -> Outcome<usize> {
    if most == 0 {
        return Ok(0);
    }
    let (left, right) = (call.pointer(0), call.pointer(1));
    let (left_extent, right_extent) = (call.extent(left)?, call.extent(right)?);
    let limit = most.min(left_extent).min(right_extent);
    let stop = compare(limit).min(limit);
    call.check_search(left, stop, most, left_extent)?;
    call.check_search(right, stop, most, right_extent).map(|()| stop)
}

#[inline(always)]
fn compare_texts(call: &Call, most: usize) -> Outcome<Pointer> {
    // SAFETY: the limit lies in both allocations; for foreign memory the program vouches.
    let stop = checked(call, most, |limit| unsafe { mismatch(call.word(0), call.word(1), limit, true) })?;
    // SAFETY: that byte was just checked.
    Ok(unsafe { difference(call, stop, most) })
}

#[inline(always)]
pub fn strcmp(call: &Call) -> Outcome<Pointer> {
    compare_texts(call, usize::MAX)
}

#[inline(always)]
pub fn strncmp(call: &Call) -> Outcome<Pointer> {
    compare_texts(call, call.word(2))
}

/// Only the C library knows the locale's cases, so letters outside ASCII count as equal until it is asked.
fn compare_folded(call: &Call, most: usize) -> Outcome<Pointer> {
    let (left, right) = (call.word(0), call.word(1));
    let goes_on = |offset: &usize| {
        // SAFETY: the limit lies in both allocations; for foreign memory the program vouches.
        let (one, other) = unsafe { (byte_at(left + offset), byte_at(right + offset)) };
        one != 0 && other != 0 && (one.eq_ignore_ascii_case(&other) || !(one | other).is_ascii())
    };
    checked(call, most, |limit| (0..limit).take_while(goes_on).count())?;
    // SAFETY: the function stops no later than the check did.
    Ok(int(unsafe { call_with_words(call.target, [left, right, most, 0]) } as i32))
}

pub fn strcasecmp(call: &Call) -> Outcome<Pointer> {
    compare_folded(call, usize::MAX)
}

pub fn strncasecmp(call: &Call) -> Outcome<Pointer> {
    compare_folded(call, call.word(2))
}
