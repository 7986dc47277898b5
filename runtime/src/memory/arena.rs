//! Where descriptors come from, and where they go when their allocation ends.
//!
//! A descriptor stays a descriptor as long as its arena lives, so a stale authority can always be checked.

use core::cell::Cell;

use super::descriptor::{Kind, Ones};
use super::{Authority, Descriptor};
use crate::libc;
use crate::list::List;
use crate::trap::{Fault, Outcome};

/// The room behind a descriptor, for a small shadow and a small local's bytes, comes in these units.
const UNIT: usize = 16;
const CLASSES: usize = 65;
/// The most room that a descriptor has behind it.
pub(super) const MOST_ROOM: usize = UNIT * (CLASSES - 1);
const FIRST_CHUNK: usize = 4 << 10;
const LARGEST_CHUNK: usize = 1 << 20;

/// Spare descriptors, by the room behind them.
pub struct FreeLists([Cell<Option<&'static Descriptor>>; CLASSES]);

impl Default for FreeLists {
    fn default() -> Self {
        Self::new()
    }
}

impl FreeLists {
    pub const fn new() -> Self {
        FreeLists([const { Cell::new(None) }; CLASSES])
    }

    #[inline]
    fn push(&self, spare: &'static Descriptor) {
        let next = self.0[spare.class.get() as usize % CLASSES].replace(Some(spare));
        spare.link.set(next.map_or(0, |next| &raw const *next as usize));
    }

    #[inline]
    fn pop(&self, class: usize) -> Option<&'static Descriptor> {
        let spare = self.0.get(class)?.get()?;
        // SAFETY: `push` wrote null or a descriptor's address.
        self.0[class].set(unsafe { (spare.link.get() as *const Descriptor).as_ref() });
        Some(spare)
    }

    fn drain(&self, take: impl Fn(&'static Descriptor)) {
        for class in 0..CLASSES {
            core::iter::from_fn(|| self.pop(class)).for_each(&take);
        }
    }

    pub(super) fn move_to(&self, other: &FreeLists) {
        self.drain(|spare| other.push(spare));
    }
}

/// A context's descriptors.
pub struct Arena {
    pub(super) spare: FreeLists,
    /// Spare descriptors that still have the small block of the C library that they described.
    pub(super) stocked: FreeLists,
    /// The start of each chunk, and the end of its descriptors.
    chunks: List<(usize, usize)>,
    chunk_end: Cell<usize>,
    /// One for each arena, since threads that shared one would write to the same cache line.
    pub(super) ones: Ones,
}

impl Arena {
    pub const fn new() -> Self {
        Arena {
            spare: FreeLists::new(),
            stocked: FreeLists::new(),
            chunks: List::new(),
            chunk_end: Cell::new(0),
            ones: Ones::new(),
        }
    }

    /// A spare descriptor with at least `room` bytes behind it, at most [`MOST_ROOM`].
    #[inline]
    pub(super) fn reuse(&self, room: usize) -> Option<&'static Descriptor> {
        self.spare.pop(room.div_ceil(UNIT))
    }

    /// Whether the next new descriptor may need another chunk.
    pub(super) fn is_nearly_full(&self) -> bool {
        self.chunks
            .last()
            .is_none_or(|(_, used)| self.chunk_end.get() - used < size_of::<Descriptor>() + MOST_ROOM)
    }

    /// A descriptor that was never used.
    pub(super) fn carve(&self, room: usize) -> Outcome<&'static Descriptor> {
        if self.is_nearly_full() {
            let size = (FIRST_CHUNK << self.chunks.len().min(16)).min(LARGEST_CHUNK);
            self.chunks.reserve(1)?;
            let start = libc::malloc(size) as usize;
            if start == 0 {
                return Err(Fault::OUT_OF_MEMORY);
            }
            self.chunks.push((start, start))?;
            self.chunk_end.set(start + size);
        }
        let (start, used) = self.chunks.last().ok_or(Fault::OUT_OF_MEMORY)?;
        let class = room.div_ceil(UNIT);
        self.chunks.set(self.chunks.len() - 1, (start, used + size_of::<Descriptor>() + class * UNIT));
        // SAFETY: the chunk has room at `used`, which is aligned, and lives as long as the arena.
        let descriptor = unsafe {
            (used as *mut Descriptor).write(Descriptor::blank(Kind::Ended, 0, Authority::FIRST_GENERATION));
            &*(used as *const Descriptor)
        };
        descriptor.class.set(class as u8);
        Ok(descriptor)
    }

    /// A spare descriptor of that room whose `base` is a block that it may describe again.
    #[inline]
    pub(super) fn reuse_stocked(&self, room: usize) -> Option<&'static Descriptor> {
        self.stocked.pop(room / UNIT)
    }

    #[inline]
    pub(super) fn recycle(&self, descriptor: &'static Descriptor) {
        if descriptor.next_generation() {
            self.spare.push(descriptor);
        }
    }

    /// Like [`Self::recycle`], but takes the descriptor's small heap block too.
    #[inline]
    pub(super) fn recycle_stocked(&self, descriptor: &'static Descriptor) {
        if descriptor.next_generation() { self.stocked.push(descriptor) } else { descriptor.free_bytes() }
    }

    /// Gives the stocked blocks back to the C library.
    pub(super) fn unstock(&self) {
        self.stocked.drain(|descriptor| {
            descriptor.free_bytes();
            self.spare.push(descriptor);
        });
    }

    /// Every descriptor that was carved here.
    pub(super) fn descriptors(&self) -> impl Iterator<Item = &'static Descriptor> {
        self.chunks.iter().flat_map(|(mut next, end)| {
            core::iter::from_fn(move || {
                // SAFETY: descriptors and their room fill the chunk up to `end`.
                let descriptor = (next < end).then(|| unsafe { &*(next as *const Descriptor) })?;
                next = descriptor.room_start() + descriptor.room();
                Some(descriptor)
            })
        })
    }
}

impl Descriptor {
    /// Ends this generation, and tells whether another is left; if not, the descriptor is never used again.
    #[inline]
    fn next_generation(&self) -> bool {
        self.close();
        self.generation.set(self.generation.get() - 1);
        self.generation.get() != 0
    }

    /// Frees the block of the C library that an allocation had until it ended.
    #[inline]
    pub(super) fn free_bytes(&self) {
        // SAFETY: callers own the block, and no pointer has authority over it any more.
        unsafe { libc::free(self.base.get() as *mut u8) };
    }
    #[inline]
    pub(super) fn room_start(&self) -> usize {
        &raw const *self as usize + size_of::<Self>()
    }

    #[inline]
    pub(super) fn room(&self) -> usize {
        self.class.get() as usize * UNIT
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        self.unstock();
        self.descriptors().for_each(Descriptor::close);
        for (start, _) in self.chunks.iter() {
            // SAFETY: the chunk came from `malloc`.
            unsafe { libc::free(start as *mut u8) };
        }
    }
}
