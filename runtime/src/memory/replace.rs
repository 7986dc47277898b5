//! Heap blocks that C has grown where they are.

use super::Descriptor;
use super::descriptor::Kind;
use crate::libc;

impl Descriptor {
    /// Whether it is a heap block that was ever exposed.
    pub(super) fn was_seen_by_c(&self) -> bool {
        self.extra.get().is_some_and(|extra| extra.usable.get() != 0)
    }

    /// How large the C library has made such a block by now.
    fn usable(&self) -> Option<usize> {
        // SAFETY: the block is live as far as we know; if C freed it, its pointers are outside the promise.
        self.was_seen_by_c().then(|| unsafe { libc::malloc_usable_size(self.base.get() as *mut u8) })
    }

    fn grow_in_place(&self, size: usize) {
        let is_plain =
            !self.has_shadow() && !self.has_records() && !self.has_fragments() && self.bitmap().is_none();
        let Some((extra, usable)) = self.extra.get().zip(self.usable()) else { return };
        if is_plain && self.size.get() < size && size <= usable {
            extra.usable.set(usable);
            self.open(Kind::Heap, self.flags.get(), self.base.get(), size, size, self.shadow.get());
        }
    }

    /// Whether C has, unannounced, grown an exposed block in place so that it reaches `end`.
    #[cold]
    pub(super) fn grew_to(&self, end: usize) -> bool {
        let Some((extra, usable)) = self.extra.get().zip(self.usable()) else { return false };
        if usable > extra.usable.get() {
            self.grow_in_place(usable);
        }
        (self.base.get()..=self.end()).contains(&end)
    }
}
