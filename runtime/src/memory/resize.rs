//! `realloc`. Growing a block in small steps costs no more than it does in C, as its planes grow ahead of it.

use super::header::flag;
use super::heap::{refuse, slot_of};
use super::planes::{HUGE, Planes};
use super::pool::{Class, Slot};
use super::state::{self, Bytes, UNSET};
use super::{Authority, Header, Pointer};
use crate::libc::ENOMEM;
use crate::trap::Outcome;
use crate::{Context, libc};

impl Context {
    #[inline(always)]
    pub(crate) fn realloc(&self, pointer: Pointer, size: usize) -> Outcome<Pointer> {
        if pointer.address == 0 { Ok(self.malloc(size)) } else { self.resize(pointer, size) }
    }

    #[inline(never)]
    fn resize(&self, pointer: Pointer, size: usize) -> Outcome<Pointer> {
        let old = Self::block_at(pointer)?;
        if size == 0 {
            return self.free(pointer).map(|()| Pointer::null());
        }
        if !self.heap_usage().allows(size, old.map(|old| old.size_from(pointer))) {
            return Ok(refuse(ENOMEM));
        }
        let Some(old) = old else { return Ok(self.resize_foreign(pointer.address, size)) };
        let fits = |planes: &Planes| {
            (planes.capacity / 4..=planes.capacity).contains(&size) && size < old.size() + HUGE
        };
        match slot_of(old).1.filter(fits) {
            Some(planes) => Ok(self.resize_within(old, planes, size).unwrap_or_else(|| refuse(ENOMEM))),
            None => self.relocate(pointer, size),
        }
    }

    /// Tracks the block that the C library gives. It stays foreign if memory ran out.
    fn resize_foreign(&self, address: usize, size: usize) -> Pointer {
        // SAFETY: what C's blocks allow is C's affair.
        let base = unsafe { libc::realloc(address as *mut u8, size) } as usize;
        if base == 0 {
            return Pointer::null();
        }
        let block = self.track_block(base, size, size, 0);
        block.inspect(|block| block.authority.header().set_alone(flag::FROM_C));
        block.unwrap_or(Pointer { address: base, authority: Authority::foreign() })
    }

    /// Keeps the planes, and lets the C library move the bytes if it must.
    fn resize_within(&self, old: &'static Header, planes: Planes, size: usize) -> Option<Pointer> {
        let (slot, kept) = (self.pool.take(Class::BARE)?, old.size().min(size));
        old.set_hidden(true);
        old.await_holds();
        // SAFETY: the block is the C library's, and its header ends below unless this gives null.
        let base = unsafe { libc::realloc(old.base.get() as *mut u8, size) } as usize;
        if base == 0 {
            old.set_hidden(false);
            self.pool.give_back(slot);
            return None;
        }
        let flags = inherited(old);
        self.end_slot(Slot::bare(old), old.pointer(), false);
        // SAFETY: the block and its planes are that large, and not in use.
        unsafe {
            state::fill(base + kept, 0, size - kept);
            state::fill(planes.start + kept, UNSET, size - kept);
        }
        // The old block is gone, so this cannot fail; without memory, the new one is merely not found by address.
        let _ = self.index_block(slot.header, base, size);
        Some(self.open_block(slot.header, planes, base, size, flags))
    }

    /// Copies the block into a new one.
    fn relocate(&self, pointer: Pointer, size: usize) -> Outcome<Pointer> {
        let old = pointer.authority.header();
        let len = old.size_from(pointer).min(size);
        let Some(new) = self.new_block(size, size + size / 2, 1, UNSET) else { return Ok(refuse(ENOMEM)) };
        let to = new.authority.header();
        to.set_alone(inherited(old));
        self.copy_bytes(
            Bytes { header: to, start: new.address, len },
            Bytes { header: old, start: pointer.address, len },
        )?;
        self.free(pointer).map(|()| new)
    }
}

/// What stays true of a block's bytes when they move.
fn inherited(old: &Header) -> u8 {
    if old.has(flag::FROM_C) { flag::FROM_C } else { 0 }
}
