//! `setjmp` and `longjmp`.
//!
//! The C library's own functions save and restore the registers, so that either side may jump to the other's
//! buffer. The function that called `setjmp` puts the context in order each time that call returns. What
//! `longjmp` checks lies at the end of the buffer, where glibc keeps room for signals that Linux does not have.

use super::memory::{self, Access, number};
use super::{Call, call_with_words};
use crate::Context;
use crate::arch::jmp_buf::{
    Buffer, CONTEXT, HOST_CALLS, REGISTERS, RETURN_ADDRESS, SEAL, STACK_POINTER, WITNESS,
};
use crate::memory::Pointer;
use crate::trap::{Cause, Fault, Outcome};

fn word(buffer: Pointer, index: usize) -> *mut usize {
    (buffer.address + index * size_of::<usize>()) as *mut usize
}

/// # Safety
/// The buffer's registers are readable.
unsafe fn seal(buffer: Pointer) -> usize {
    // SAFETY: as promised by the caller.
    unsafe { !(word(buffer, STACK_POINTER).read_unaligned() ^ word(buffer, RETURN_ADDRESS).read_unaligned()) }
}

fn is_whole(buffer: Pointer) -> Outcome<bool> {
    Ok(memory::extent(buffer, Access::Read)? >= size_of::<Buffer>())
}

/// See [`crate::Routine::PrepareJump`].
pub fn prepare_jump(context: &Context, buffer: Pointer, witness: Pointer) -> Outcome<Pointer> {
    if is_whole(buffer)? {
        let cell = buffer.plus(WITNESS * size_of::<usize>());
        memory::mark_set(buffer, cell.address - buffer.address)?;
        memory::store_pointer(context, cell, witness)?;
        // SAFETY: the buffer was just checked.
        unsafe {
            word(buffer, CONTEXT).write_unaligned(&raw const *context as usize);
            word(buffer, HOST_CALLS).write_unaligned(context.host_calls.get());
        }
    } else {
        memory::mark_set(buffer, REGISTERS + 2 * size_of::<u128>())?;
    }
    Ok(number(context.frame_mark()))
}

/// See [`crate::Routine::Land`].
pub fn land(context: &Context, buffer: Pointer, result: u32, mark: usize, stack: usize) -> Outcome {
    if result != 0 {
        context.resume(mark, stack);
    } else if is_whole(buffer)? {
        // SAFETY: `prepare_jump` has checked the buffer.
        unsafe { word(buffer, SEAL).write_unaligned(seal(buffer)) };
    }
    Ok(())
}

pub fn longjmp(call: &Call) -> Outcome<Pointer> {
    let (context, buffer) = (call.context, call.pointer(0));
    memory::check_bounds(buffer, size_of::<Buffer>(), Access::Read)?;
    memory::check_set(buffer, size_of::<usize>() * (RETURN_ADDRESS + 1))?;
    // SAFETY: the buffer was just checked.
    let read = |index| unsafe { word(buffer, index).read_unaligned() };
    if read(STACK_POINTER) | read(RETURN_ADDRESS) == 0 {
        return Err(Fault::at(Cause::Uninitialized, buffer));
    }
    // SAFETY: as above.
    if read(SEAL) == unsafe { seal(buffer) } {
        let witness = memory::load_pointer(context, buffer.plus(WITNESS * size_of::<usize>()))?;
        if let Err(Fault { cause: Cause::LifetimeEnded, .. }) = call.extent(witness) {
            return Err(Fault::new(Cause::LifetimeEnded));
        }
        // A callback, a signal handler or a coroutine runs in another context of the thread.
        let is_target = |other: &&Context| core::ptr::from_ref(*other) as usize == read(CONTEXT);
        let mut skipped =
            core::iter::successors(Some(context), |inner| inner.outer).take_while(|it| !is_target(it));
        if context
            .root()
            .chain()
            .find(is_target)
            .is_none_or(|target| target.host_calls.get() != read(HOST_CALLS))
            || skipped.any(|outer| outer.host_calls.get() != 0)
        {
            return Err(Fault::new(Cause::JumpOverHost));
        }
    }
    // SAFETY: the frame is there, or is C's; the frames that this leaves have nothing to drop.
    Ok(number(unsafe { call_with_words(call.target, [buffer.address, call.word(1), 0, 0]) }))
}
