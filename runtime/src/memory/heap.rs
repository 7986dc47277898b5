//! The tracked heap. Its blocks come from the C library, so that either side may free them.

use super::header::{Kind, flag};
use super::planes::Planes;
use super::pool::{Class, Slot};
use super::state::{self, UNSET};
use super::{Header, Pointer};
use crate::libc::{EINVAL, ENOMEM};
use crate::trap::{Cause, Fault, Outcome};
use crate::{Context, libc, pages};

#[cold]
pub(super) fn refuse(error: i32) -> Pointer {
    libc::set_errno(error);
    Pointer::null()
}

/// The slot of a live heap block, and its planes if those lie elsewhere.
#[inline(always)]
pub(super) fn slot_of(header: &'static Header) -> (Slot, Option<Planes>) {
    match Planes::of(header) {
        planes if planes.capacity <= Class::LARGEST => {
            (Slot { header, class: Class::of(planes.capacity), planes }, None)
        }
        planes => (Slot::bare(header), Some(planes)),
    }
}

impl Context {
    /// Starts a block whose bytes and states are in place.
    #[inline(always)]
    pub(super) fn open_block(
        &self,
        header: &Header,
        planes: Planes,
        base: usize,
        size: usize,
        flags: u8,
    ) -> Pointer {
        let generation = header.generation();
        self.heap_usage().add(1, size);
        planes.attach(header, base);
        header.open(generation, Kind::Heap, flags, [base, size], self.caller.get() as u32)
    }

    /// Lets a block that the C library has just given out be found. `None` if memory ran out.
    pub(super) fn index_block(&self, header: &'static Header, base: usize, len: usize) -> Option<()> {
        let Some(index) = self.index_in_use() else { return Some(()) };
        let former = index.insert(header, base, len)?;
        if former.kind() == Kind::Heap && former.has(flag::EXPOSED) && former.base.get() == base {
            // C has freed it.
            self.end_block(former.pointer(), false);
        }
        Some(())
    }

    /// A block of zeros in one state, that of numbers or [`UNSET`].
    #[inline(always)]
    pub(super) fn allocate(&self, size: usize, align: usize, state: u8) -> Pointer {
        if !self.heap_usage().allows(size, None) {
            return refuse(ENOMEM);
        }
        self.new_block(size, size, align, state).unwrap_or_else(|| refuse(ENOMEM))
    }

    /// The same, whatever the heap's limit. The planes of a large block have room for it to grow to `room` bytes.
    #[inline(always)]
    pub(super) fn new_block(&self, size: usize, room: usize, align: usize, state: u8) -> Option<Pointer> {
        if size > Class::LARGEST {
            return self.allocate_large(size, room, align, state);
        }
        let class = Class::of(size);
        let cached = (align <= 16).then(|| self.pool.take_cached(class)).flatten();
        let (slot, base) = cached.or_else(|| self.obtain(class, align))?;
        Some(self.start_small(Slot { class, ..slot }, base, size, state))
    }

    /// The part of [`Self::allocate`] that calls nothing: a short block that was freed before. `None` for any other.
    #[inline(always)]
    pub(crate) fn reuse(&self, size: usize, state: u8) -> Option<Pointer> {
        if size > state::SHORT_FILL - 8 || !self.heap_usage().allows(size, None) {
            return None;
        }
        let (slot, base) = self.pool.take_cached(Class::of(size))?;
        Some(self.start_small(slot, base, size, state))
    }

    #[inline(always)]
    fn start_small(&self, slot: Slot, base: usize, size: usize, state: u8) -> Pointer {
        let planes = Planes { capacity: slot.class.capacity(), ..slot.planes };
        // SAFETY: the block and its planes have that capacity, and are not in use.
        unsafe {
            state::fill(base, 0, planes.capacity);
            state::fill(planes.start, state, planes.capacity);
        }
        self.open_block(slot.header, planes, base, size, 0)
    }

    /// A slot, and a new block of its capacity.
    #[inline(never)]
    fn obtain(&self, class: Class, align: usize) -> Option<(Slot, usize)> {
        let (slot, len) = (self.pool.take(class)?, class.capacity());
        let block = if align <= 16 { libc::malloc(len) } else { libc::aligned_alloc(align, len) };
        if block.is_null() || self.index_block(slot.header, block as usize, len).is_none() {
            // SAFETY: the block is null or new.
            unsafe { libc::free(block) };
            self.pool.give_back(slot);
            return None;
        }
        Some((slot, block as usize))
    }

    /// A block without a class.
    #[inline(never)]
    fn allocate_large(&self, size: usize, room: usize, align: usize, state: u8) -> Option<Pointer> {
        let block = if align <= 16 { libc::calloc(size, 1) } else { libc::aligned_alloc(align, size) };
        if block.is_null() {
            return None;
        }
        // SAFETY: the block is new, and that large.
        unsafe {
            if align > 16 {
                pages::zero_lazily(block, size);
            }
            self.track_block(block as usize, size, room, state).or_else(|| {
                libc::free(block);
                None
            })
        }
    }

    /// Starts to track a block of the C library, with all its bytes in one state. `None` if memory ran out.
    pub(super) fn track_block(&self, base: usize, size: usize, room: usize, state: u8) -> Option<Pointer> {
        let slot = self.pool.take(Class::BARE)?;
        // The capacity tells that the block has no class. The C library rounds a size up by less than 16, unless it
        // maps the block.
        let new_planes = |()| Planes::new(room.max(Class::LARGEST) + 16, [base, size], state);
        let Some(planes) = self.index_block(slot.header, base, size).and_then(new_planes) else {
            self.pool.give_back(slot);
            return None;
        };
        Some(self.open_block(slot.header, planes, base, size, if state == 0 { flag::PLAIN } else { 0 }))
    }

    #[inline(always)]
    pub(crate) fn malloc(&self, size: usize) -> Pointer {
        self.allocate(size, 1, UNSET)
    }

    pub(crate) fn calloc(&self, count: usize, each: usize) -> Pointer {
        self.allocate(count.saturating_mul(each), 1, 0)
    }

    pub(crate) fn aligned_alloc(&self, align: usize, size: usize) -> Pointer {
        if align.is_power_of_two() { self.allocate(size, align, UNSET) } else { refuse(EINVAL) }
    }

    /// The heap block that starts at a pointer; `None` if the block is C's.
    #[inline(always)]
    pub(super) fn block_at(pointer: Pointer) -> Outcome<Option<&'static Header>> {
        let block = pointer.authority.header();
        if block.starts_block(pointer) {
            return Ok(Some(block));
        }
        if pointer.live()?.kind() == Kind::Foreign {
            Ok(None)
        } else {
            Err(Fault::at(Cause::NotHeapBlock, pointer))
        }
    }

    #[inline(always)]
    pub(crate) fn free(&self, pointer: Pointer) -> Outcome {
        self.free_small(pointer).map_or_else(|| self.free_slowly(pointer), Ok)
    }

    /// Frees null, or a block with a class that C has not seen. `None` for any other pointer.
    #[inline(always)]
    pub(crate) fn free_small(&self, pointer: Pointer) -> Option<()> {
        let header = pointer.authority.header();
        if !header.starts_block(pointer) || header.has(flag::EXPOSED) {
            return (pointer.address == 0).then_some(());
        }
        let (slot, None) = slot_of(header) else { return None };
        self.end_slot(slot, pointer, true);
        Some(())
    }

    #[inline(never)]
    fn free_slowly(&self, pointer: Pointer) -> Outcome {
        match Self::block_at(pointer)? {
            Some(block) if !block.has(flag::EXPOSED) => self.end_block(pointer, true),
            Some(block) => {
                let size = block.size();
                self.end_block(pointer, false);
                // SAFETY: it was a live heap block.
                unsafe { self.quarantine.admit(pointer.address, size) };
            }
            // SAFETY: what C's own blocks allow is C's affair.
            None => unsafe { libc::free(pointer.address as *mut u8) },
        }
        Ok(())
    }

    /// Ends the live block that starts at a pointer. With `bytes`, frees those too.
    pub(super) fn end_block(&self, block: Pointer, bytes: bool) {
        let (slot, separate) = slot_of(block.authority.header());
        self.end_slot(slot, block, bytes);
        if let Some(planes) = separate {
            // SAFETY: they are separate, and their allocation has ended.
            unsafe { planes.free() };
        }
    }

    /// The same, but leaves planes alone that lie outside the slot.
    #[inline(always)]
    pub(super) fn end_slot(&self, slot: Slot, block: Pointer, bytes: bool) {
        let size = slot.header.size_from(block);
        self.heap_usage().add(-1, size);
        self.freed.note(slot, block, size, self.caller.get() as u32);
        self.pool.end(slot, bytes);
    }
}
