//! What is kept of a trap once the stack is gone.

use super::{Cause, Fault, MAX_CALLERS};
use crate::arch::caller_of;
use crate::memory::History;

/// Frames without a site, such as adapters, take up room among the return addresses too.
const MAX_FRAMES: usize = 2 * MAX_CALLERS + 8;

/// A trap in terms of code addresses. [`super::with_report`] turns them into sites.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    /// `None` if the site table holds the cause.
    pub(super) cause: Option<Cause>,
    pub(super) operands: [u64; 2],
    /// The reason, for [`Cause::Host`].
    pub(super) text: *const str,
    /// The allocation at fault, and the offset tried.
    pub(super) allocation: Option<(History, i64)>,
    frames: [usize; MAX_FRAMES],
    depth: usize,
}

impl Record {
    pub(crate) const EMPTY: Record = Record {
        cause: None,
        operands: [0; 2],
        text: "",
        allocation: None,
        frames: [0; MAX_FRAMES],
        depth: 0,
    };

    pub(crate) fn set(&mut self, fault: Option<Fault>, history: Option<History>) {
        self.cause = fault.map(|fault| fault.cause);
        self.text = "";
        let pointer = fault.and_then(|fault| fault.pointer);
        self.operands = fault.map_or([0; 2], |fault| fault.reason().operands);
        self.allocation =
            history.zip(pointer).map(|(history, at)| (history, at.address.wrapping_sub(history.base) as i64));
    }

    /// Notes how many bytes lie before the first one without a value.
    pub(crate) fn skip_initialized(&mut self, bytes: u64) {
        self.operands[0] = bytes;
    }

    /// # Safety
    /// `frame` starts a chain of frame pointers that leads to `boundary`.
    pub(super) unsafe fn set_frames(&mut self, mut frame: usize, boundary: usize) {
        self.depth = 0;
        while frame != boundary && self.depth < MAX_FRAMES {
            // SAFETY: as promised by the caller.
            (frame, self.frames[self.depth]) = unsafe { caller_of(frame) };
            self.depth += 1;
        }
    }

    /// Return addresses, innermost first.
    pub(super) fn frames(&self) -> &[usize] {
        &self.frames[..self.depth]
    }
}
