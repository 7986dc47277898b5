//! The states of the bytes that a loop is about to access, a stride apart.

use super::header::flag;
use super::state::{Bytes, SPECIAL, UNSET};
use super::{Intent, Pointer};
use crate::trap::Outcome;
use crate::{Context, thread};

/// Up to this stride, looking at the gaps too is quicker than skipping them.
const DENSE: usize = 16;
/// One in so many short loops asks. A prime gives each of several its turn.
const SHORT_LOOPS: usize = 127;

impl Context {
    /// Whether a loop may load, or also store, numbers of `size` bytes at each stride without looking at states.
    /// Without a size, only a plain allocation will do.
    pub(crate) fn allows_strided(
        &self,
        start: Pointer,
        len: usize,
        stride: usize,
        size: usize,
        intent: Intent,
    ) -> bool {
        (size == 0).then(|| self.short_loops.set(SHORT_LOOPS));
        let Ok(range) = start.check(len, 1, intent) else { return false };
        let (whole, stride) = (Bytes::whole(range.header), stride.max(1));
        // Looking at the whole allocation once spares all later loops. It may cost as much as they have so far.
        self.swept.set(
            self.swept.get() + if size == 0 { SHORT_LOOPS * len.min(64) } else { len.min(len / stride * 64) },
        );
        // Where the loop does not reach, another thread could store a pointer between the look and the flag.
        let is_alone = || !self.is_in_process() || thread::is_alone() || len == whole.len && stride <= size;
        if self.swept.get() >= whole.len {
            self.swept.set(0);
            if is_alone() && whole.find(SPECIAL).is_none() && is_alone() {
                range.header.set(flag::PLAIN);
                return true;
            }
        }
        let bits = if intent == Intent::Read { UNSET } else { SPECIAL };
        size != 0
            && (stride <= DENSE.max(size) && range.any() & bits == 0
                || stride > size && range.any_at_each(stride, size.min(len)) & bits == 0)
    }
}

impl Pointer {
    /// Records that a loop is about to store numbers in all these bytes.
    pub(crate) fn fill_ahead(self, len: usize) -> Outcome {
        let range = self.check(len, 1, Intent::Write)?;
        range.set_numbers();
        range.note_plain(0);
        Ok(())
    }
}
