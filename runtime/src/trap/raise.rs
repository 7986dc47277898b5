//! How running code comes to trap.

use core::sync::atomic::{AtomicBool, Ordering};

use super::death::die;
use super::{Cause, Fault, Outcome, signals};
use crate::arch::stack_pointer;
use crate::memory::{Authority, History};
use crate::{Context, Stack};

static ALL_ARE_FATAL: AtomicBool = AtomicBool::new(false);

/// Promises that the host answers every trap with [`super::end_process`]. A thread that traps then takes no
/// more signals.
pub fn treat_all_as_fatal() {
    ALL_ARE_FATAL.store(true, Ordering::Relaxed);
}

impl Context {
    /// Keeps signal handlers from leaving or cutting a trap that is to end the process.
    fn begin_trap(&self) {
        if self.boundary.get() & Self::ENTERED_FROM_C != 0 || ALL_ARE_FATAL.load(Ordering::Relaxed) {
            signals::block_all();
        }
    }

    /// Makes the running host function trap when it returns.
    pub fn raise(&self, cause: Cause) {
        self.fail(Some(Fault::new(cause)));
    }

    /// Makes the running routine trap when it returns; `None` if the site table holds the cause.
    #[cold]
    pub(crate) fn fail(&self, fault: Option<Fault>) {
        self.begin_trap();
        let history = fault.and_then(|fault| self.history(fault.pointer?.authority));
        self.record.borrow_mut().set(fault, history);
        self.trapped.set(true);
    }

    pub(crate) fn history(&self, authority: Authority) -> Option<History> {
        History::find(authority, self.root().chain().map(|context| context.freed), self.is_in_process())
    }

    pub(crate) fn interrupted(&self) -> Outcome {
        // SAFETY: `replace_interrupt` was promised so.
        match unsafe { &*self.interrupt.get() }.load(Ordering::Relaxed) {
            0 => Ok(()),
            cause if cause == Cause::TimeLimit as u8 => Err(Fault::new(Cause::TimeLimit)),
            _ => Err(Fault::new(Cause::Cancelled)),
        }
    }

    /// Traps if a function would take the stack down to `wanted`, unless the code runs on a stack that is not this
    /// thread's own, such as a coroutine's.
    pub(crate) fn stack_low(&self, wanted: usize) -> Outcome {
        let overflows = |stack: Stack| wanted < stack.limit && stack.holds(stack_pointer());
        // A C program may have raised its limit since. The host's calls have limits of their own.
        let may_have_grown = overflows(self.known_stack()) && self.root().boundary.get() == usize::MAX;
        may_have_grown.then(Stack::initial).flatten().into_iter().for_each(|stack| self.learn_stack(stack));
        if overflows(self.known_stack()) { Err(Fault::new(Cause::StackOverflow)) } else { Ok(()) }
    }
}

/// Notes the active calls, from the stub frame at `frame` up to the entry from the host. Ends the process
/// if that host is C, which cannot be unwound.
///
/// # Safety
/// `frame` starts a chain of frame pointers that leads to the context's boundary.
pub unsafe extern "C" fn record_frames(context: &Context, frame: usize) {
    context.begin_trap();
    let boundary = context.boundary.get();
    let mut record = context.record.borrow_mut();
    // SAFETY: as promised by the caller.
    unsafe { record.set_frames(frame, boundary & !Context::ENTERED_FROM_C) };
    if boundary & Context::ENTERED_FROM_C != 0 {
        die(&record);
    }
}
