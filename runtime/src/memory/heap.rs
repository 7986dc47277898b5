//! The tracked heap. Its blocks come from the C library, so that either side may free them.

use super::descriptor::{Kind, flag};
use super::state::{SMALL, UNSET};
use super::{Descriptor, Pointer};
use crate::libc::{EINVAL, ENOMEM};
use crate::trap::{Cause, Fault, Outcome};
use crate::{Context, libc};

/// No allocation reaches this size, which keeps every offset well below a generation.
pub(super) const TOO_LARGE: usize = 1 << 46;
/// A block up to this size stays with its descriptor when it is freed, for the next `malloc` of its class.
const STOCKED: usize = SMALL - BLOCK_HEADER;
/// glibc's blocks hold a multiple of 16 bytes, less this.
const BLOCK_HEADER: usize = 8;
/// A thread that has freed this many blocks of others passes its spare descriptors on.
const SURPLUS: isize = 4096;

fn refuse(error: i32) -> Pointer {
    libc::set_errno(error);
    Pointer::null()
}

/// The room that an allocation needs behind its descriptor, for its shadow.
#[inline]
pub(super) fn shadow_room(size: usize) -> usize {
    if size <= SMALL { size.next_multiple_of(16) } else { 0 }
}

impl Context {
    /// A descriptor that describes nothing yet.
    #[inline]
    pub(super) fn descriptor(&self, room: usize) -> Outcome<&'static Descriptor> {
        self.arena.reuse(room).map_or_else(|| self.new_descriptor(room), Ok)
    }

    #[inline(never)]
    fn new_descriptor(&self, room: usize) -> Outcome<&'static Descriptor> {
        if self.arena.is_nearly_full() {
            // Blocks of sizes that are no longer asked for must not pile up.
            self.arena.unstock();
            self.domain().inspect(|domain| domain.depot.with(|depot| depot.move_to(&self.arena.spare)));
        }
        self.arena.reuse(room).map_or_else(|| self.arena.carve(room), Ok)
    }

    /// Starts an allocation at an aligned address, with no value.
    #[inline(always)]
    pub(super) fn start(&self, descriptor: &Descriptor, kind: Kind, base: usize, size: usize) -> Pointer {
        descriptor.open(kind, 0, base, size, 0, self.arena.ones.address());
        descriptor.site.set(self.caller.get());
        if size <= SMALL {
            descriptor.use_shadow(descriptor.room_start());
            // In units, since a call of `memset` would cost more than these few stores.
            for unit in (0..size).step_by(16) {
                // SAFETY: the descriptor has that room; see `shadow_room`.
                unsafe { ((descriptor.room_start() + unit) as *mut u128).write_volatile(UNSET.into()) };
            }
        }
        descriptor.pointer()
    }

    /// Ends an allocation or function, without freeing its bytes.
    #[inline]
    pub(super) fn end(&self, descriptor: &'static Descriptor) {
        if descriptor.has(flag::INDEXED) {
            self.unindex(descriptor);
        }
        self.arena.recycle(descriptor);
    }

    #[inline]
    fn may_allocate(&self, size: usize) -> bool {
        size < TOO_LARGE && cost(size) <= self.heap_budget.get()
    }

    #[inline(never)]
    fn allocate(&self, size: usize, room: usize, obtain: impl FnOnce() -> *mut u8) -> Pointer {
        let Some(Ok(descriptor)) = self.may_allocate(size).then(|| self.descriptor(room)) else {
            return refuse(ENOMEM);
        };
        let base = obtain() as usize;
        if base == 0 {
            self.arena.recycle(descriptor);
            return Pointer::null();
        }
        self.start_block(descriptor, base, size)
    }

    #[inline(always)]
    fn start_block(&self, descriptor: &Descriptor, base: usize, size: usize) -> Pointer {
        self.heap_budget.set(self.heap_budget.get() - cost(size));
        self.heap_blocks.set(self.heap_blocks.get() + 1);
        self.start(descriptor, Kind::Heap, base, size)
    }

    #[inline(always)]
    pub(crate) fn malloc(&self, size: usize) -> Pointer {
        if size > STOCKED {
            return self.allocate(size, shadow_room(size), || libc::malloc(size));
        }
        let room = (size + BLOCK_HEADER).next_multiple_of(16);
        let block = match self.may_allocate(size).then(|| self.arena.reuse_stocked(room)).flatten() {
            Some(descriptor) => self.start_block(descriptor, descriptor.base.get(), size),
            None => self.allocate(size, room, || libc::malloc(room - BLOCK_HEADER)),
        };
        if block.address != 0 {
            block.authority.descriptor().set(flag::STOCK);
        }
        block
    }

    pub(crate) fn calloc(&self, count: usize, each: usize) -> Pointer {
        let size = count.saturating_mul(each);
        let is_small = size <= STOCKED;
        let block = if is_small {
            self.malloc(size)
        } else {
            self.allocate(size, shadow_room(size), || libc::calloc(size, 1))
        };
        if let Some(allocation) = block.authority.allocation().filter(|_| size != 0) {
            // Cannot fail: the range starts at the prefix and cuts no pointer.
            let _ = allocation.set_data(block.span(size), false);
            // SAFETY: the block is new, and that large.
            unsafe { (block.address as *mut u8).write_bytes(0, if is_small { size } else { 0 }) };
        }
        block
    }

    pub(crate) fn aligned_alloc(&self, align: usize, size: usize) -> Pointer {
        if !align.is_power_of_two() {
            return refuse(EINVAL);
        }
        self.allocate(size, shadow_room(size), || libc::aligned_alloc(align.max(16), size))
    }

    /// The heap block that starts at a pointer; `None` if the block is C's.
    #[inline]
    fn block_at(pointer: Pointer) -> Outcome<Option<&'static Descriptor>> {
        let block = pointer.live()?;
        match block.kind.get() {
            Kind::Heap if block.base.get() == pointer.address => Ok(Some(block)),
            Kind::Foreign => Ok(None),
            _ => Err(Fault::at(Cause::NotHeapBlock, pointer)),
        }
    }

    #[inline(always)]
    pub(crate) fn free(&self, pointer: Pointer) -> Outcome {
        if pointer.address != 0 {
            match Self::block_at(pointer)? {
                Some(block) => self.free_block(block),
                // SAFETY: what C's blocks allow is C's affair.
                None => unsafe { libc::free(pointer.address as *mut u8) },
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn free_block(&self, block: &'static Descriptor) {
        // What C has seen, it may have resized.
        if block.flags.get() & (flag::STOCK | flag::INDEXED) == flag::STOCK {
            self.arena.recycle_stocked(block);
        } else {
            self.end(block);
            block.free_bytes();
        }
        self.count_freed(block);
    }

    /// Ends a block whose bytes are no longer ours.
    pub(super) fn end_block(&self, block: &'static Descriptor) {
        self.end(block);
        self.count_freed(block);
    }

    #[inline]
    fn count_freed(&self, block: &Descriptor) {
        self.heap_budget.set(self.heap_budget.get() + cost(block.size.get()));
        self.heap_blocks.set(self.heap_blocks.get() - 1);
        if self.heap_blocks.get() < -SURPLUS {
            self.pass_surplus_on();
        }
    }

    #[cold]
    fn pass_surplus_on(&self) {
        if let Some(domain) = self.domain() {
            self.arena.unstock();
            domain.depot.with(|depot| self.arena.spare.move_to(depot));
            self.heap_blocks.set(0);
        }
    }

    pub(crate) fn realloc(&self, pointer: Pointer, size: usize) -> Outcome<Pointer> {
        if pointer.address == 0 {
            return Ok(self.malloc(size));
        }
        let old = Self::block_at(pointer)?;
        if size == 0 {
            return self.free(pointer).map(|()| Pointer::null());
        }
        // The old block does not count against the new one.
        let credit = old.map_or(0, |old| cost(old.size.get()));
        self.heap_budget.set(self.heap_budget.get() + credit);
        // SAFETY: the block is the C library's, and its old descriptor ends below unless this gives null.
        let moved = self
            .allocate(size, shadow_room(size), || unsafe { libc::realloc(pointer.address as *mut u8, size) });
        self.heap_budget.set(self.heap_budget.get() - credit);
        let Some(new) = moved.authority.allocation() else { return Ok(moved) };
        let carried = match old {
            Some(old) => new.inherit(old),
            None => new.hand_over(self.arena.ones.address()),
        };
        if let Some(old) = old {
            self.end_block(old);
        }
        carried.map(|()| moved)
    }
}

/// What a block counts against the heap's limit.
#[inline]
fn cost(size: usize) -> isize {
    (size + size_of::<Descriptor>()) as isize
}
