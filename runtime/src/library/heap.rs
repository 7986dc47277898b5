//! The functions that allocate. What the C library allocates for them is copied into a tracked block.

use super::memory::{self, number};
use super::{Call, call_with_words, int, roles};
use crate::libc::{self, EINVAL, ENOMEM};
use crate::memory::Pointer;
use crate::trap::Outcome;

/// The capacity that glibc's `getline` starts with.
const FIRST_LINE: usize = 120;

impl Call<'_> {
    /// A block of at least `least` bytes that starts with these and up to four zeros after them, or null.
    pub(super) fn new_block(&self, bytes: &[u8], zeros: usize, least: usize) -> Outcome<Pointer> {
        let block = memory::allocate(self.context, self.site(), 1, least.max(bytes.len() + zeros));
        if block.address != 0 {
            self.store(block, bytes)?;
            self.store(block.plus(bytes.len()), &[0; 4][..zeros.min(4)])?;
        }
        Ok(block)
    }
}

pub fn strdup(call: &Call) -> Outcome<Pointer> {
    call.new_block(call.text(call.pointer(0))?, 1, 0)
}

pub fn strndup(call: &Call) -> Outcome<Pointer> {
    call.new_block(call.text_up_to(call.pointer(0), call.word(1))?, 1, 0)
}

/// A size that overflows becomes the greatest one, which is refused.
pub fn reallocarray(call: &Call) -> Outcome<Pointer> {
    memory::reallocate(call.context, call.site(), call.pointer(0), call.word(1).saturating_mul(call.word(2)))
}

pub fn posix_memalign(call: &Call) -> Outcome<Pointer> {
    let align = call.word(1);
    if !align.is_power_of_two() || align < size_of::<usize>() {
        return Ok(int(EINVAL));
    }
    match memory::allocate(call.context, call.site(), align, call.word(2)) {
        Pointer { address: 0, .. } => Ok(int(ENOMEM)),
        block => memory::store_pointer(call.context, call.pointer(0), block).map(|()| int(0)),
    }
}

pub fn malloc_usable_size(call: &Call) -> Outcome<Pointer> {
    let block = call.pointer(0);
    Ok(number(match if block.address == 0 { 0 } else { call.extent(block)? } {
        // SAFETY: what C's blocks allow is C's affair.
        memory::UNBOUNDED => unsafe { call_with_words(call.target, [block.address, 0, 0, 0]) },
        size => size,
    }))
}

/// Also `getline`, which lacks the third parameter.
pub fn getdelim(call: &Call) -> Outcome<Pointer> {
    let (cell, capacity_cell, last) = (call.pointer(0), call.pointer(1), call.count() - 1);
    let block = call.load_pointer(cell)?;
    let capacity = if block.address == 0 { 0 } else { call.load_word(capacity_cell)? };
    roles::check_handle(call, call.pointer(last))?;
    let (mut line, mut room) = (core::ptr::null_mut::<u8>(), 0usize);
    let words = [&raw mut line as usize, &raw mut room as usize, call.word(2), call.word(last)];
    // SAFETY: the function gets a buffer of its own making, and a stream of C's.
    let len = unsafe { call_with_words(call.target, words) };
    // SAFETY: it has read that many bytes and put a NUL after them, unless it failed.
    let bytes = if (len as isize) < 0 { &[] } else { unsafe { core::slice::from_raw_parts(line, len + 1) } };
    let stored = store_line(call, block, capacity, bytes);
    // SAFETY: the buffer is null or from `malloc`, and is no longer used.
    unsafe { libc::free(line) };
    Ok(if stored? { number(len) } else { int(-1) })
}

/// Grows the block as glibc does, which leaves one alone whose capacity is 0. False if memory ran out.
fn store_line(call: &Call, mut block: Pointer, capacity: usize, line: &[u8]) -> Outcome<bool> {
    if capacity < line.len().max(1) {
        let (old, least) = if capacity == 0 { (number(0), FIRST_LINE) } else { (block, capacity) };
        let size = if least < line.len() { line.len().max(2 * least) } else { least };
        block = memory::reallocate(call.context, call.site(), old, size)?;
        if block.address == 0 {
            return Ok(false);
        }
        memory::store_pointer(call.context, call.pointer(0), block)?;
        call.store(call.pointer(1), &size.to_ne_bytes())?;
    }
    call.store(block, line).map(|()| true)
}

pub fn mmap(call: &Call) -> Outcome<Pointer> {
    super::roles::call(call).inspect(|&mapping| call.context.note_mapping(mapping, call.word(1)))
}
