//! The library's checks of tracked memory. Where a length is 0, nothing is checked.

use crate::Context;
pub use crate::memory::Intent as Access;
use crate::memory::{self, AccessKind, Authority, OnUnset, Pointer};
use crate::trap::{Cause, Fault, Outcome};

/// The extent of foreign memory, and of nothing else.
pub const UNBOUNDED: usize = 1 << 62;

/// A number, as the routines return it; 0 is also the null pointer.
#[inline]
pub fn number(bits: usize) -> Pointer {
    Pointer { address: bits, authority: Authority::none() }
}

/// The bytes from a pointer to the end of its allocation.
#[inline]
pub fn extent(at: Pointer, access: Access) -> Outcome<usize> {
    Ok(at.extent(access)?.unwrap_or(UNBOUNDED))
}

/// The fault of an access that starts at a pointer and passes the end of its allocation.
#[cold]
pub fn out_of_bounds(at: Pointer) -> Fault {
    Fault::at(Cause::OutOfBounds, at)
}

#[inline]
pub fn check_bounds(at: Pointer, len: usize, access: Access) -> Outcome {
    if len == 0 || len <= extent(at, access)? { Ok(()) } else { Err(out_of_bounds(at)) }
}

/// Checks that bytes, which are known to be in bounds, are set.
#[inline]
pub fn check_set(at: Pointer, len: usize) -> Outcome {
    if len == 0 { Ok(()) } else { at.check_read(len) }
}

/// Checks that bytes may be written, and records that they hold numbers. It comes before or after the write,
/// and changes no byte.
#[inline]
pub fn mark_set(at: Pointer, len: usize) -> Outcome {
    if len == 0 { Ok(()) } else { at.check_write(len) }
}

/// Loads a pointer at any alignment, with every check.
#[inline]
pub fn load_pointer(context: &Context, from: Pointer) -> Outcome<Pointer> {
    let access =
        memory::Access { kind: AccessKind::ReadPointer(OnUnset::Trap), size: 8, align: 1, is_c: true };
    Ok(context.load_pointer(from, access)?.0)
}

/// Stores a pointer at any alignment, with every check.
#[inline]
pub fn store_pointer(context: &Context, to: Pointer, value: Pointer) -> Outcome {
    context.store_pointer(to, value, 1)
}

/// `memmove`, with every check.
#[inline]
pub fn copy(context: &Context, to: Pointer, from: Pointer, len: usize) -> Outcome {
    context.copy(to, from, len, [1, 1], true)
}

/// `aligned_alloc` for the call that returns to `site`. Gives null and sets `errno` if it fails.
pub fn allocate(context: &Context, site: usize, align: usize, size: usize) -> Pointer {
    context.caller.set(site);
    if align <= 16 { context.malloc(size) } else { context.aligned_alloc(align, size) }
}

/// `realloc` for the call that returns to `site`.
pub fn reallocate(context: &Context, site: usize, block: Pointer, size: usize) -> Outcome<Pointer> {
    context.caller.set(site);
    context.realloc(block, size)
}

/// A local on a multiple of 16, which lasts until its frame is left. Its bytes may be written behind its state.
pub fn local(context: &Context, size: usize) -> Outcome<Pointer> {
    context.alloca(size, 16)
}

/// An address that C gave, with the authority of what lies there; else it is foreign.
pub fn from_c(context: &Context, address: usize) -> Pointer {
    Pointer { address, authority: context.authority_from_c(address) }
}

/// # Safety
/// The byte is readable.
#[inline(always)]
pub unsafe fn byte_at(address: usize) -> u8 {
    // SAFETY: as promised by the caller.
    unsafe { (address as *const u8).read() }
}
