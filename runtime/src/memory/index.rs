//! Finding the allocation or function at an address, in constant time and without a lock.
//!
//! Addresses are cut into granules, on several levels. An allocation is entered on the level whose granule it
//! fills at least once and at most 32 times, in each granule from its first up to, but not with, its last. No
//! two on a level start in one granule, so none overwrites an entry of a live one. Entries outlast their allocation: a
//! lookup asks the header.

use core::sync::atomic::{AtomicBool, Ordering};

use super::header::Kind;
use super::pool::Class;
use super::regions::Regions;
use super::{Authority, Header};
use crate::arch::ADDRESS_BITS;
use crate::pages::{self, PAGE};
use crate::sparse::Sparse;
use crate::word::Word;

/// The size of a granule on each level, as a power of two.
const SHIFTS: [u32; 4] = [5, 10, 15, 20];
/// No two functions start within so few bytes.
const FUNCTION_SHIFT: u32 = 2;
/// Below this, a number that is cast to a pointer is hardly ever an address, and not worth a system call.
const LIKELY_ADDRESS: usize = 1 << 32;

/// What the contexts that exchange pointers know of addresses.
pub struct Index {
    levels: [Sparse<Word>; SHIFTS.len()],
    functions: Sparse<Word>,
    /// By [`Proximity`]: the granules that foreign pointers were seen in.
    foreign: [Sparse<AtomicBool>; 3],
    has_foreign: AtomicBool,
    pub(super) regions: Regions,
}

/// How near to an address a foreign pointer was seen.
#[derive(Clone, Copy)]
enum Proximity {
    Here,
    OnThePage,
    /// Within a megabyte, in memory that was ours before, and it became an integer.
    Recycled,
}

impl Proximity {
    fn granule(self, address: usize) -> usize {
        address >> [SHIFTS[0], PAGE.ilog2(), RECYCLED_SPAN.ilog2()][self as usize]
    }
}

const RECYCLED_SPAN: usize = 1 << 20;
/// A smaller mapping is not worth a region, and a larger one takes too many notes.
const REGION_SIZES: core::ops::RangeInclusive<usize> = 64 << 10..=64 << 30;

#[inline(always)]
fn level_of(len: usize) -> usize {
    SHIFTS[1..].iter().take_while(|&&shift| len >> shift != 0).count()
}

#[inline(always)]
fn entered(level: &Sparse<Word>, granule: usize) -> Option<&'static Header> {
    // SAFETY: an entry is 0 or a header, and those of a domain live as long as its index.
    unsafe { (level.get(granule)?.get() as *const Header).as_ref() }
}

impl Index {
    /// Allocations that are entered start at least this far apart.
    pub const SPACING: usize = 1 << SHIFTS[0];

    pub const fn new() -> Self {
        Index {
            levels: [const { Sparse::new() }; _],
            functions: Sparse::new(),
            foreign: [const { Sparse::new() }; _],
            has_foreign: AtomicBool::new(false),
            regions: Regions::new(),
        }
    }

    /// Enters the header of whatever comes to lie in these bytes. Gives the one that was entered at their start,
    /// or itself; `None` if memory ran out.
    #[inline]
    pub(super) fn insert(
        &self,
        header: &'static Header,
        start: usize,
        len: usize,
    ) -> Option<&'static Header> {
        self.regions.end_within(start, len + 1);
        let level = level_of(len);
        let (entries, first) = (&self.levels[level], start >> SHIFTS[level]);
        let former = entered(entries, first);
        for granule in first..((start + len) >> SHIFTS[level]).max(first + 1) {
            entries.make(granule)?.set(header.address());
        }
        Some(former.unwrap_or(header))
    }

    /// Enters a live allocation or function. `None` if memory ran out.
    pub(crate) fn add(&self, header: &'static Header) -> Option<()> {
        let base = header.base.get();
        match header.kind() {
            Kind::Function => {
                self.functions.make(base >> FUNCTION_SHIFT).map(|entry| entry.set(header.address()))
            }
            // A small block may be used again for any size of its class.
            Kind::Heap if header.size() <= Class::LARGEST => {
                self.insert(header, base, Class::of(header.size()).capacity()).map(drop)
            }
            Kind::Heap | Kind::Storage => self.insert(header, base, header.size()).map(drop),
            Kind::Ended | Kind::None | Kind::Foreign | Kind::Callback | Kind::Local | Kind::Lent => Some(()),
        }
    }

    /// Takes an entry out, for a header that must stay live although its memory may go. What comes to lie there is
    /// foreign.
    pub(super) fn remove(&self, header: &'static Header) {
        let (base, is_function) = (header.base.get(), header.kind() == Kind::Function);
        let len = if is_function { 0 } else { header.size() };
        let (entries, shift) = if is_function {
            (&self.functions, FUNCTION_SHIFT)
        } else {
            (&self.levels[level_of(len)], SHIFTS[level_of(len)])
        };
        for entry in (base >> shift..=(base + len) >> shift).filter_map(|granule| entries.get(granule)) {
            let _ = entry.exchange(header.address(), 0);
        }
        self.note_foreign(base);
    }

    /// The first that `pick` gives for the headers that may be that of an allocation at the address.
    #[inline(always)]
    fn search<T>(&self, address: usize, pick: impl Fn(&'static Header) -> Option<T>) -> Option<T> {
        let on = |level: usize, back: usize| {
            entered(&self.levels[level], (address >> SHIFTS[level]).wrapping_sub(back)).and_then(&pick)
        };
        // Most addresses lie in the first granule of a small block.
        on(0, 0).or_else(|| (1..2 * SHIFTS.len()).find_map(|place| on(place / 2, place % 2)))
    }

    /// The live allocation or function at an address, or else one that ends there.
    #[inline]
    pub(super) fn find(&self, address: usize) -> Option<Authority> {
        if address >> ADDRESS_BITS != 0 {
            return None;
        }
        self.search(address, |header| header.authority_at(address))
            .or_else(|| entered(&self.functions, address >> FUNCTION_SHIFT)?.authority_at(address))
    }

    /// Notes that the program has a foreign pointer to this address.
    #[inline]
    pub(super) fn note_foreign(&self, address: usize) {
        if address >> ADDRESS_BITS == 0 && !self.is_noted(Proximity::Here, address) {
            self.has_foreign.store(true, Ordering::Relaxed);
            self.note(Proximity::Here, address);
            self.note(Proximity::OnThePage, address);
        }
    }

    /// Notes that such a pointer has become an integer, from which others in its object may be computed.
    pub(super) fn note_integer(&self, address: usize) {
        self.note_foreign(address);
        if address >> ADDRESS_BITS == 0 && self.was_ours(address) {
            self.note(Proximity::Recycled, address);
            self.note(Proximity::Recycled, address + RECYCLED_SPAN);
        }
    }

    /// Notes a new mapping of the program's. A region may end before it does, and then the other notes serve.
    pub(super) fn note_mapping(&self, start: usize, len: usize) {
        if REGION_SIZES.contains(&len) && self.find(start + 1).is_none() {
            (start..start + len + RECYCLED_SPAN)
                .step_by(RECYCLED_SPAN)
                .for_each(|at| self.note(Proximity::Recycled, at));
            self.regions.add(start, len);
        }
    }

    fn note(&self, near: Proximity, address: usize) {
        if let Some(entry) = self.foreign[near as usize].make(near.granule(address)) {
            entry.store(true, Ordering::Relaxed);
        }
    }

    #[inline]
    fn is_noted(&self, near: Proximity, address: usize) -> bool {
        self.foreign[near as usize]
            .get(near.granule(address))
            .is_some_and(|entry| entry.load(Ordering::Relaxed))
    }

    fn was_ours(&self, address: usize) -> bool {
        let is_entered = |back| entered(&self.levels[0], (address >> SHIFTS[0]).wrapping_sub(back)).is_some();
        let is_near = |it: &Header| address.wrapping_sub(it.base.get()) < it.size() + Self::SPACING;
        is_entered(0) || is_entered(1) || self.search(address, |it| is_near(it).then_some(())).is_some()
    }

    /// Whether an address at which nothing of ours lives may lie in an object that the program has a foreign
    /// pointer to. Nothing tells where such an object ends, so any mapped memory that is not known as ours may.
    pub(super) fn may_be_foreign(&self, address: usize) -> bool {
        if address >> ADDRESS_BITS != 0 || !self.has_foreign.load(Ordering::Relaxed) {
            return false;
        }
        if self.is_noted(Proximity::Here, address) || self.regions.probe_at(address).is_some() {
            return true;
        }
        let is_mapped = || address >= LIKELY_ADDRESS && pages::is_mapped(address);
        let may = (self.is_noted(Proximity::Recycled, address) || !self.was_ours(address))
            && (self.is_noted(Proximity::OnThePage, address) || is_mapped());
        if may {
            self.note(Proximity::OnThePage, address);
        }
        may
    }
}
