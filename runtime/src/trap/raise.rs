//! How running code comes to trap.

use core::sync::atomic::{AtomicBool, Ordering};

use super::death::die;
use super::{Cause, Fault, Outcome, signals};
use crate::arch::stack_pointer;
use crate::libc::keeping_errno;
use crate::memory::{Authority, History};
use crate::{Context, Stack};

static ALL_ARE_FATAL: AtomicBool = AtomicBool::new(false);

/// Promises that the host answers every trap with [`super::end_process`]. A thread that traps then takes no
/// more signals.
pub fn treat_all_as_fatal() {
    ALL_ARE_FATAL.store(true, Ordering::Relaxed);
}

/// Whether the process exists for one program, as [`treat_all_as_fatal`] implies.
pub fn are_all_fatal() -> bool {
    ALL_ARE_FATAL.load(Ordering::Relaxed)
}

impl Context {
    /// Keeps signal handlers from leaving or cutting a trap that is to end the process.
    fn begin_trap(&self) {
        let boundary = self.boundary.get();
        if boundary & Self::ENTERED_FROM_C != 0 || boundary & Self::CATCHES == 0 && are_all_fatal() {
            signals::block_all();
        }
    }

    /// Makes the running host function trap when it returns.
    pub fn raise(&self, fault: Fault) {
        self.fail(Some(fault));
    }

    /// The same, for [`Cause::Host`] and this reason.
    ///
    /// # Safety
    /// The text lasts until the trap has been reported or caught.
    pub unsafe fn raise_saying(&self, text: &str) {
        self.raise(Fault::new(Cause::Host));
        self.record.borrow_mut().text = text;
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

    /// Traps if a function would take the stack down to `wanted`.
    pub(crate) fn stack_low(&self, wanted: usize) -> Outcome {
        let (stack, root) = (self.known_stack(), self.root());
        if !stack.holds(stack_pointer()) {
            // The program's own stack, such as a coroutine's, ends with its allocation if it has one.
            let block = self
                .extent_at(stack_pointer())
                .map(|(block, start, size)| (block, start + (size / 8).min(16 << 10)));
            let limit = block.map_or(0, |(_, limit)| limit);
            if self.outer.is_some() {
                self.own_stack.set(block);
                self.stack_limit.set(limit);
            }
            return if wanted < limit { Err(Fault::new(Cause::StackOverflow)) } else { Ok(()) };
        }
        // A host's calls have limits of their own. Locals lie apart, but under gcc they would have had to fit too.
        let is_ours = root.boundary.get() == usize::MAX
            || ALL_ARE_FATAL.load(Ordering::Relaxed) && stack.is_unlimited();
        if wanted < stack.limit && is_ours {
            let larger = keeping_errno(if self.locals.footprint() < 4 * stack.size() {
                Stack::extended
            } else {
                Stack::initial
            });
            larger.filter(|larger| larger.limit < stack.limit).inspect(|&larger| self.learn_stack(larger));
        }
        if wanted < self.known_stack().limit { Err(Fault::new(Cause::StackOverflow)) } else { Ok(()) }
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
    unsafe { record.set_frames(frame, boundary & Context::BOUNDARY_FRAME) };
    if boundary & Context::ENTERED_FROM_C != 0 {
        die(&record);
    }
}
