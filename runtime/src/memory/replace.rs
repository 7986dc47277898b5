//! Heap blocks that C resizes or replaces through a pointer cell, as `getline` and `asprintf` do.
//!
//! The cell's address alone does not tell: a block can grow where it is, and a new one can lie where a freed one did.

use super::access::Intent;
use super::cells::load_word;
use super::descriptor::Kind;
use super::{Descriptor, Pointer};
use crate::{Context, libc};

impl Pointer {
    /// The word here, if it may be read.
    fn word(self) -> Option<usize> {
        self.check(8, 8, Intent::Read).ok().map(|_| load_word(self.address))
    }

    /// The pointer of ours that is stored here.
    fn held(self) -> Option<Pointer> {
        self.check(8, 8, Intent::Read).ok()??.pointer_in(self.address)
    }
}

impl Context {
    /// The block that C may resize. It leaves one alone whose capacity is given as 0.
    pub(crate) fn resizable(&self, cell: Pointer, capacity: Pointer) -> Pointer {
        cell.held().filter(|_| capacity.word().is_some_and(|bytes| bytes != 0)).unwrap_or_else(Pointer::null)
    }

    pub(crate) fn replaced(&self, cell: Pointer, capacity: Pointer, old: Pointer) {
        let seen_by_c = |block: &&Descriptor| block.base.get() == old.address && block.was_seen_by_c();
        if let Some(block) = old.authority.allocation().filter(seen_by_c) {
            match cell.word().zip(capacity.word()) {
                Some((address, _)) if address != old.address => self.end_block(block),
                Some((_, size)) => block.grow_in_place(size),
                None => {}
            }
        }
        if cell.held().is_some_and(|held| held.authority.current().is_none()) {
            cell.authority.descriptor().erase_records(cell.span(8));
        }
    }
}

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
