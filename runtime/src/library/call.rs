//! A call's arguments, and the checks that all functions share.

use core::mem::MaybeUninit;

use super::description::{Description, Role};
use super::memory::{self, Access, number};
use crate::Context;
use crate::arch::caller_of;
use crate::memory::Pointer;
use crate::trap::Outcome;

/// One call of a described function.
pub struct Call<'a> {
    pub context: &'a Context,
    pub description: &'a Description,
    /// The second word of a number is not written.
    pub arguments: *const Pointer,
    /// The adapter's frame pointer.
    pub frame: usize,
    /// The function as C defines it.
    pub target: usize,
    /// Generated code that takes a function pointer and its arguments, and calls it.
    pub callback: usize,
    pub zero_unset: bool,
}

impl Call<'_> {
    /// The bits of a number, or the address of a pointer. An `int` is extended by its sign.
    #[inline]
    pub fn word(&self, position: usize) -> usize {
        // SAFETY: the adapter stored an argument for each parameter in the row, and methods ask for no other.
        unsafe { (*self.arguments.add(position)).address }
    }

    #[inline]
    pub fn pointer(&self, position: usize) -> Pointer {
        // SAFETY: as above, and the row says that it is a pointer.
        unsafe { self.arguments.add(position).read() }
    }

    pub fn long_double(&self, position: usize) -> [usize; 2] {
        // SAFETY: as above, and the row says that it takes both words.
        unsafe { self.arguments.add(position).cast::<[usize; 2]>().read() }
    }

    pub fn count(&self) -> usize {
        self.description.parameters().len()
    }

    /// The return address of the program's call, which names the site of an allocation.
    pub fn site(&self) -> usize {
        let is_variadic = self.description.parameters().last().is_some_and(|last| last.role == Role::Rest);
        // SAFETY: adapters keep frame pointers, and a variadic one is called by the one that makes its list.
        unsafe { caller_of(if is_variadic { caller_of(self.frame).0 } else { self.frame }).1 }
    }

    #[inline]
    pub fn extent(&self, at: Pointer) -> Outcome<usize> {
        memory::extent(at, Access::Read)
    }

    /// Checks that bytes which are in bounds may be used.
    #[inline]
    pub fn check_set(&self, at: Pointer, len: usize) -> Outcome {
        if self.zero_unset { Ok(()) } else { memory::check_set(at, len) }
    }

    #[inline]
    pub fn check_read(&self, at: Pointer, len: usize) -> Outcome {
        memory::check_bounds(at, len, Access::Read)?;
        self.check_set(at, len)
    }

    pub fn load_word(&self, from: Pointer) -> Outcome<usize> {
        self.check_read(from, 8)?;
        // SAFETY: the bytes were just checked.
        Ok(unsafe { (from.address as *const usize).read_unaligned() })
    }

    #[inline]
    pub fn load_pointer(&self, from: Pointer) -> Outcome<Pointer> {
        let loaded = memory::load_pointer(self.context, from);
        if loaded.is_err() && self.zero_unset { self.load_word(from).map(number) } else { loaded }
    }

    /// Writes numbers, with every check.
    #[inline]
    pub fn store(&self, to: Pointer, bytes: &[u8]) -> Outcome {
        memory::mark_set(to, bytes.len())?;
        if !bytes.is_empty() {
            // SAFETY: the destination was just checked.
            unsafe { core::ptr::copy(bytes.as_ptr(), to.address as *mut u8, bytes.len()) };
        }
        Ok(())
    }

    /// Runs work that makes locals, and ends those.
    #[inline]
    pub fn in_frame<T>(&self, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        let mark = self.context.frame_mark();
        let outcome = work();
        self.context.leave_frame(mark);
        outcome
    }

    /// Room for so many items: `near` if they fit, and else a local.
    pub fn room<'a, T>(
        &self,
        near: &'a mut [MaybeUninit<T>],
        count: usize,
    ) -> Outcome<&'a mut [MaybeUninit<T>]> {
        if count <= near.len() {
            return Ok(near);
        }
        let local = memory::local(self.context, count.saturating_mul(size_of::<T>()))?;
        // SAFETY: the local is that large and aligned for any item, nothing else knows it, and callers use it only
        // inside `in_frame`.
        Ok(unsafe { core::slice::from_raw_parts_mut(local.address as *mut MaybeUninit<T>, count) })
    }
}

/// The result of a function that gives an `int`.
#[inline]
pub fn int(value: i32) -> Pointer {
    number(value as usize)
}

/// # Safety
/// The target is a C function that may be called with the first of these, and is not variadic.
#[inline]
pub unsafe fn call_with_words(target: usize, [a, b, c, d]: [usize; 4]) -> usize {
    // SAFETY: as promised by the caller; a function ignores the registers that it has no parameters for.
    unsafe {
        core::mem::transmute::<usize, extern "C" fn(usize, usize, usize, usize) -> usize>(target)(a, b, c, d)
    }
}
