//! The functions of `<string.h>` that copy and fill. Each checks its source, its destination, then for an overlap.

use super::Call;
use super::memory::{self, Access, number};
use crate::memory::{Pointer, state};
use crate::trap::{Cause, Fault, Outcome};

fn check_apart(to: Pointer, written: usize, from: Pointer, read: usize) -> Outcome {
    let overlaps =
        to.address.wrapping_sub(from.address) < read || from.address.wrapping_sub(to.address) < written;
    if overlaps && read != 0 { Err(Fault::at(Cause::OverlappingCopy, to)) } else { Ok(()) }
}

/// Writes at most `most` letters of the second argument, then zeros up to the size that `size` gives for their
/// number. Gives that number.
#[inline]
fn put_text(call: &Call, to: Pointer, most: usize, size: impl FnOnce(usize) -> usize) -> Outcome<usize> {
    let from = call.pointer(1);
    let len = call.text_up_to(from, most)?.len();
    let size = size(len);
    if size != 0 {
        memory::check_bounds(to, size, Access::Write)?;
        check_apart(to, size, from, most.min(len + 1))?;
        memory::mark_set(to, size)?;
        // SAFETY: both ranges were just checked, and the size is at least the length.
        unsafe {
            state::copy(to.address, from.address, len);
            state::fill(to.address + len, 0, size - len);
        }
    }
    Ok(len)
}

pub fn stpcpy(call: &Call) -> Outcome<Pointer> {
    put_text(call, call.pointer(0), usize::MAX, |len| len + 1).map(|len| call.pointer(0).plus(len))
}

pub fn strcpy(call: &Call) -> Outcome<Pointer> {
    stpcpy(call).map(|_| call.pointer(0))
}

pub fn stpncpy(call: &Call) -> Outcome<Pointer> {
    put_text(call, call.pointer(0), call.word(2), |_| call.word(2)).map(|len| call.pointer(0).plus(len))
}

pub fn strncpy(call: &Call) -> Outcome<Pointer> {
    stpncpy(call).map(|_| call.pointer(0))
}

fn append(call: &Call, most: usize) -> Outcome<Pointer> {
    let to = call.pointer(0);
    put_text(call, to.plus(call.text(to)?.len()), most, |len| len + 1).map(|_| to)
}

pub fn strcat(call: &Call) -> Outcome<Pointer> {
    append(call, usize::MAX)
}

pub fn strncat(call: &Call) -> Outcome<Pointer> {
    append(call, call.word(2))
}

/// Gives the end of the copy.
fn copy_apart(call: &Call, len: usize) -> Outcome<Pointer> {
    let (to, from) = (call.pointer(0), call.pointer(1));
    memory::check_bounds(from, len, Access::Read)?;
    memory::check_bounds(to, len, Access::Write)?;
    check_apart(to, len, from, len)?;
    memory::copy(call.context, to, from, len).map(|()| to.plus(len))
}

pub fn mempcpy(call: &Call) -> Outcome<Pointer> {
    copy_apart(call, call.word(2))
}

pub fn memcpy(call: &Call) -> Outcome<Pointer> {
    mempcpy(call).map(|_| call.pointer(0))
}

pub fn memccpy(call: &Call) -> Outcome<Pointer> {
    let most = call.word(3);
    let stop = call.find(call.pointer(1), call.word(2) as u8, most)?;
    copy_apart(call, most.min(stop + 1)).map(|end| if stop < most { end } else { number(0) })
}

pub fn memmove(call: &Call) -> Outcome<Pointer> {
    memory::copy(call.context, call.pointer(0), call.pointer(1), call.word(2)).map(|()| call.pointer(0))
}

pub fn bcopy(call: &Call) -> Outcome<Pointer> {
    memory::copy(call.context, call.pointer(1), call.pointer(0), call.word(2)).map(|()| number(0))
}

fn fill(call: &Call, byte: u8, len: usize) -> Outcome<Pointer> {
    let to = call.pointer(0);
    if len != 0 {
        memory::mark_set(to, len)?;
        // SAFETY: the range was just checked.
        unsafe { (to.address as *mut u8).write_bytes(byte, len) };
    }
    Ok(to)
}

pub fn memset(call: &Call) -> Outcome<Pointer> {
    fill(call, call.word(1) as u8, call.word(2))
}

pub fn bzero(call: &Call) -> Outcome<Pointer> {
    fill(call, 0, call.word(1))
}
