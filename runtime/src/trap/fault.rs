//! What a routine reports when a check fails, and what is kept of it once the stack is gone.

use super::{Cause, MAX_CALLERS};
use crate::Context;
use crate::arch::caller_of;
use crate::memory::{History, Pointer};

/// A failed check.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub cause: Cause,
    /// The first uninitialised offset, the alignment, the invalid byte, or a raw address.
    pub operand: u64,
    /// The pointer at fault, moved to the address that was tried.
    pub pointer: Option<Pointer>,
}

pub type Outcome<T = ()> = Result<T, Fault>;

impl Fault {
    pub const OUT_OF_MEMORY: Fault = Fault::new(Cause::OutOfMemory);

    pub const fn new(cause: Cause) -> Self {
        Fault { cause, operand: 0, pointer: None }
    }

    #[cold]
    pub fn at(cause: Cause, pointer: Pointer) -> Self {
        Fault { cause, operand: 0, pointer: Some(pointer) }
    }

    pub fn with(self, operand: u64) -> Self {
        Fault { operand, ..self }
    }
}

/// Frames without a site, such as adapters, take up room among the return addresses too.
const MAX_FRAMES: usize = 2 * MAX_CALLERS + 8;

/// A trap in terms of code addresses. [`super::with_report`] turns them into sites.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    /// `None` if the site table holds the cause.
    pub(super) cause: Option<Cause>,
    pub(super) operands: [u64; 2],
    /// The allocation at fault, and the offset tried.
    pub(super) allocation: Option<(History, i64)>,
    frames: [usize; MAX_FRAMES],
    depth: usize,
}

impl Record {
    pub(crate) const EMPTY: Record =
        Record { cause: None, operands: [0; 2], allocation: None, frames: [0; MAX_FRAMES], depth: 0 };

    pub(crate) fn set(&mut self, fault: Option<Fault>, history: Option<History>) {
        self.cause = fault.map(|fault| fault.cause);
        let pointer = fault.and_then(|fault| fault.pointer);
        self.operands = match (fault, pointer) {
            (Some(Fault { cause: Cause::Misaligned, operand, .. }), Some(at)) => [at.address as u64, operand],
            _ => [fault.map_or(0, |fault| fault.operand), 0],
        };
        self.allocation =
            history.zip(pointer).map(|(history, at)| (history, at.address.wrapping_sub(history.base) as i64));
    }

    /// Notes how many bytes lie before the first one without a value.
    pub(crate) fn skip_initialized(&mut self, bytes: u64) {
        self.operands[0] = bytes;
    }

    /// Return addresses, innermost first.
    pub(super) fn frames(&self) -> &[usize] {
        &self.frames[..self.depth]
    }
}

/// Notes the active calls, from the stub frame at `frame` up to the entry from the host. Ends the process
/// if that host is C, which cannot be unwound.
///
/// # Safety
/// `frame` starts a chain of frame pointers that leads to the context's boundary.
pub unsafe extern "C" fn record_frames(context: &Context, mut frame: usize) {
    context.begin_trap();
    let boundary = context.boundary.get();
    let mut record = context.record.borrow_mut();
    record.depth = 0;
    while frame != boundary & !Context::ENTERED_FROM_C && record.depth < MAX_FRAMES {
        let depth = record.depth;
        // SAFETY: as promised by the caller.
        (frame, record.frames[depth]) = unsafe { caller_of(frame) };
        record.depth += 1;
    }
    if boundary & Context::ENTERED_FROM_C != 0 {
        super::die(&record);
    }
}
