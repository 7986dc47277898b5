//! Calls whose traps the program catches.

use core::fmt::{self, Write};

use super::{Cause, Fault, Outcome, with_report};
use crate::memory::{Pointer, state};
use crate::{Context, Registers, arch};

/// Takes the first bytes of a text, and counts all.
struct Prefix {
    start: usize,
    room: usize,
    kept: usize,
    len: usize,
}

impl Write for Prefix {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.kept == self.len {
            let fitting = text.floor_char_boundary(self.room - self.kept);
            // SAFETY: `explain` has checked the room.
            unsafe { state::copy(self.start + self.kept, text.as_ptr() as usize, fitting) };
            self.kept += fitting;
        }
        self.len += text.len();
        Ok(())
    }
}

impl Context {
    /// See [`crate::Routine::Catch`].
    pub(crate) fn catch(&self, adapter: usize, block: usize) -> Outcome<usize> {
        let (mark, mut registers) = (self.frame_mark(), Registers::default());
        registers.integers[0] = block as u64;
        // SAFETY: generated code gives an adapter that takes the block, and runs in this context.
        unsafe { arch::call(self, adapter, &mut registers, &[], Self::CATCHES) };
        if !self.trapped.replace(false) {
            return Ok(0);
        }
        self.leave_frame(mark);
        match self.record.borrow().cause {
            Some(cause @ (Cause::TimeLimit | Cause::Cancelled)) => Err(Fault::new(cause)),
            _ => Ok(1),
        }
    }

    /// See [`crate::Routine::Explain`].
    pub(crate) fn explain(&self, to: Pointer, room: usize, is_whole: bool) -> Outcome<usize> {
        if room != 0 {
            to.check_write(room)?;
        }
        let mut text = Prefix { start: to.address, room: room.saturating_sub(1), kept: 0, len: 0 };
        let _ = with_report(&self.record.borrow(), |report| match is_whole {
            true => write!(text, "{report}"),
            false => write!(text, "{}", report.reason.words()),
        });
        // SAFETY: the text ends before the room does.
        unsafe { state::fill(to.address + text.kept, 0, room.min(1)) };
        Ok(text.len + 1)
    }
}
