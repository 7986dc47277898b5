//! Where the headers of heap blocks and storage come from, and where they go when their allocation ends.
//!
//! A *slot* is a header and the planes of a small block. A header stays a header as long as its pool lives, so a
//! stale authority can always be checked. Each pool serves one context; another that ends a slot sends it back.

use core::cell::Cell;
use core::iter::successors;
use core::sync::atomic::Ordering;

use super::Header;
use super::planes::Planes;
use crate::pages::{self, Mappings};
use crate::word::Word;
use crate::{libc, thread};

/// Slots of one class lie in a chunk of this size and alignment.
const CHUNK: usize = 64 << 10;
const FIRST_REGION: usize = 8 * CHUNK;
const LARGEST_REGION: usize = 64 * CHUNK;
const CLASSES: usize = 64;

/// The size of a slot's planes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Class(usize);

impl Class {
    /// Of slots whose allocation has its planes elsewhere, or none.
    pub const BARE: Class = Class(0);
    /// The largest block that has a class.
    pub const LARGEST: usize = Class(CLASSES - 1).capacity();

    /// For a block of at most [`Self::LARGEST`] bytes.
    #[inline]
    pub fn of(size: usize) -> Class {
        Class(((size + 7) / 16).max(1) % CLASSES)
    }

    /// glibc's blocks come in these sizes.
    #[inline]
    pub const fn capacity(self) -> usize {
        16 * self.0 + 8
    }

    const fn stride(self) -> usize {
        size_of::<Header>() + 2 * self.capacity()
    }
}

/// The start of a chunk.
struct Chunk {
    /// The pool's list of slots that others have ended.
    returned: *const Word,
    older: Option<&'static Chunk>,
    class: Class,
    /// Where its slots end so far.
    end: Cell<usize>,
}

impl Chunk {
    #[inline]
    fn of(header: &Header) -> &'static Chunk {
        // SAFETY: every slot lies in a chunk, which lives as long as it.
        unsafe { &*((header.address() / CHUNK * CHUNK) as *const Chunk) }
    }

    fn first_slot(&self) -> usize {
        &raw const *self as usize + size_of::<Chunk>()
    }
}

/// A header while it is not in use, and the planes that go with it.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub header: &'static Header,
    pub class: Class,
    pub planes: Planes,
}

impl Slot {
    /// A header of a pool whose allocation keeps its planes elsewhere.
    pub fn bare(header: &'static Header) -> Self {
        let planes =
            Planes { start: header.address() + size_of::<Header>(), capacity: Class::BARE.capacity() };
        Slot { header, class: Class::BARE, planes }
    }

    /// The slot that a header stands for once it is [parked](Self::park).
    #[inline(always)]
    pub fn parked(header: &'static Header) -> Self {
        let class = Class(header.mask.load(Ordering::Relaxed) as usize % CLASSES);
        Slot { header, class, planes: Planes { start: header.state.get(), capacity: class.capacity() } }
    }

    /// Keeps the slot's description, and a link to the next, in the words that an ended header does not need.
    #[inline(always)]
    fn park(self, next: usize) -> usize {
        self.header.set_planes([self.planes.start, next], self.class.0 as i16);
        self.header.address()
    }
}

/// Lists of parked slots, by class.
struct Lists([Cell<usize>; CLASSES]);

impl Lists {
    #[inline(always)]
    fn push(&self, slot: Slot) {
        let first = &self.0[slot.class.0 % CLASSES];
        first.set(slot.park(first.get()));
    }

    #[inline(always)]
    fn pop(&self, class: Class) -> Option<Slot> {
        let first = &self.0[class.0 % CLASSES];
        let header = linked(first.get())?;
        first.set(header.authorities.get());
        Some(Slot { class, ..Slot::parked(header) })
    }
}

#[inline(always)]
fn linked(link: usize) -> Option<&'static Header> {
    // SAFETY: a link is 0 or the address of a header in this pool.
    unsafe { (link as *const Header).as_ref() }
}

/// A context's slots. It must not move once it has given one out.
pub struct Pool {
    spare: Lists,
    /// Spare slots that still have the block of the C library that they described.
    cached: Lists,
    returned: Word,
    filling: [Cell<Option<&'static Chunk>>; CLASSES],
    newest: Cell<Option<&'static Chunk>>,
    /// What is left of the newest region.
    unused: Cell<[usize; 2]>,
    next_region: Cell<usize>,
    pub(super) mappings: Mappings,
}

impl Pool {
    pub const fn new() -> Self {
        Pool {
            spare: Lists([const { Cell::new(0) }; CLASSES]),
            cached: Lists([const { Cell::new(0) }; CLASSES]),
            returned: Word::new(0),
            filling: [const { Cell::new(None) }; CLASSES],
            newest: Cell::new(None),
            unused: Cell::new([0; 2]),
            next_region: Cell::new(FIRST_REGION),
            mappings: Mappings::new(),
        }
    }

    /// A slot, and the block that it may describe again.
    #[inline(always)]
    pub(super) fn take_cached(&self, class: Class) -> Option<(Slot, usize)> {
        self.cached.pop(class).map(|slot| (slot, slot.header.base.get()))
    }

    /// A slot; `None` if memory ran out.
    #[inline]
    pub(super) fn take(&self, class: Class) -> Option<Slot> {
        self.spare.pop(class).or_else(|| self.refill(class))
    }

    #[inline(never)]
    fn refill(&self, class: Class) -> Option<Slot> {
        let mut next = if self.returned.get() == 0 { 0 } else { self.returned.take() };
        while let Some(header) = linked(next) {
            next = header.authorities.get();
            self.spare.push(Slot::parked(header));
        }
        self.spare.pop(class).or_else(|| self.carve(class))
    }

    fn carve(&self, class: Class) -> Option<Slot> {
        let has_room = |chunk: &&Chunk| chunk.end.get() % CHUNK + class.stride() < CHUNK;
        let chunk = self.filling[class.0].get().filter(has_room).or_else(|| self.add_chunk(class))?;
        let start = chunk.end.replace(chunk.end.get() + class.stride());
        // SAFETY: the chunk has room for the slot, which is aligned, and lives as long as the pool.
        let header = unsafe {
            (start as *mut Header).write(Header::blank(start));
            &*(start as *const Header)
        };
        let planes = Planes { capacity: class.capacity(), ..Slot::bare(header).planes };
        Some(Slot { header, class, planes })
    }

    #[cold]
    fn add_chunk(&self, class: Class) -> Option<&'static Chunk> {
        let [mut start, mut end] = self.unused.get();
        if start == end {
            // Blocks of sizes that are no longer asked for must not pile up.
            self.flush_cache();
            let len = self.next_region.replace((2 * self.next_region.get()).min(LARGEST_REGION));
            start = self.mappings.add(len + CHUNK)?.next_multiple_of(CHUNK);
            end = start + len;
        }
        self.unused.set([start + CHUNK, end]);
        // A class that has filled one chunk is likely to fill the next.
        if self.filling[class.0].get().is_some() {
            pages::populate(start, CHUNK);
        }
        let end = Cell::new(start + size_of::<Chunk>());
        // SAFETY: the chunk is unused, and lives as long as the pool.
        let chunk = unsafe {
            (start as *mut Chunk).write(Chunk {
                returned: &self.returned,
                older: self.newest.get(),
                class,
                end,
            });
            &*(start as *const Chunk)
        };
        self.newest.set(Some(chunk));
        self.filling[class.0].set(Some(chunk));
        Some(chunk)
    }

    #[inline(always)]
    fn owns(&self, header: &Header) -> bool {
        core::ptr::eq(Chunk::of(header).returned, &self.returned)
    }

    /// Ends a slot's allocation. With `block`, also takes the block of the C library at its base.
    #[inline(always)]
    pub(super) fn end(&self, slot: Slot, block: bool) {
        let is_reusable = slot.header.close();
        if !thread::are_several() && self.keeps_block(slot, block, is_reusable) {
            return self.cached.push(slot);
        }
        self.end_slowly(slot.header, slot.class, slot.planes.start, block, is_reusable);
    }

    #[inline(always)]
    fn keeps_block(&self, slot: Slot, block: bool, is_reusable: bool) -> bool {
        is_reusable && block && slot.class != Class::BARE && self.owns(slot.header)
    }

    /// It takes the slot in parts, which then stay in registers.
    #[inline(never)]
    fn end_slowly(
        &self,
        header: &'static Header,
        class: Class,
        start: usize,
        block: bool,
        is_reusable: bool,
    ) {
        let slot = Slot { header, class, planes: Planes { start, capacity: class.capacity() } };
        header.await_holds();
        if self.keeps_block(slot, block, is_reusable) {
            return self.cached.push(slot);
        }
        if block {
            free_block(slot.header);
        }
        if is_reusable {
            return self.give_back(slot);
        }
        slot.park(0);
        // The planes go on with a new header.
        if let Some(new) = (slot.class != Class::BARE).then(|| self.take(Class::BARE)).flatten() {
            self.give_back(Slot { header: new.header, ..slot });
        }
    }

    /// Takes back a slot that is not in use.
    pub(super) fn give_back(&self, slot: Slot) {
        if self.owns(slot.header) {
            return self.spare.push(slot);
        }
        // SAFETY: pools that exchange pointers are freed together, or never.
        let returned = unsafe { &*Chunk::of(slot.header).returned };
        let mut first = returned.get();
        while let Err(other) = returned.exchange(first, slot.park(first)) {
            first = other;
        }
    }

    /// Gives the cached blocks back to the C library.
    pub(crate) fn flush_cache(&self) {
        for class in (1..CLASSES).map(Class) {
            while let Some(slot) = self.cached.pop(class) {
                free_block(slot.header);
                self.spare.push(slot);
            }
        }
    }

    /// Whether its headers take little memory.
    pub(crate) fn is_small(&self) -> bool {
        self.next_region.get() <= 2 * FIRST_REGION
    }

    /// Every header that was carved here.
    pub(crate) fn headers(&self) -> impl Iterator<Item = &'static Header> + use<> {
        let slots = |chunk: &Chunk| (chunk.first_slot()..chunk.end.get()).step_by(chunk.class.stride());
        successors(self.newest.get(), |chunk| chunk.older).flat_map(slots).filter_map(linked)
    }
}

fn free_block(header: &Header) {
    // SAFETY: the pool was given the block, and no pointer has authority over it any more.
    unsafe { libc::free(header.base.get() as *mut u8) };
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.flush_cache();
    }
}
