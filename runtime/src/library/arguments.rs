//! The arguments of `main`.

use super::memory::{self, Access};
use super::text::c_text;
use crate::Context;
use crate::memory::Pointer;
use crate::trap::Outcome;

const WORD: usize = size_of::<usize>();

/// Makes an allocation of the vector and of each string, if they came from C.
pub fn track_arguments(context: &Context, count: usize, vector: Pointer) -> Outcome<Pointer> {
    let is_foreign = |pointer| matches!(memory::extent(pointer, Access::Read), Ok(memory::UNBOUNDED));
    let Ok(count) = usize::try_from(count as i32) else { return Ok(vector) };
    if !is_foreign(vector) {
        return Ok(vector);
    }
    let tracked = context.track(vector.address, (count + 1) * WORD)?;
    for cell in (0..count).map(|index| tracked.plus(index * WORD)) {
        // SAFETY: whoever calls `main` gives it that many pointers.
        let mut text = memory::from_c(context, unsafe { (cell.address as *const usize).read() });
        if is_foreign(text) {
            // SAFETY: and each is a string.
            text = context.track(text.address, unsafe { c_text(text.address) }.len() + 1)?;
        }
        memory::store_pointer(context, cell, text)?;
    }
    Ok(tracked)
}
