//! What a report can still tell of an allocation, also after it has ended.

use core::iter::successors;
use core::ptr;
use core::sync::atomic::Ordering;

use super::header::{Kind, flag};
use super::pool::Slot;
use super::{Authority, Header, Pointer, state};
use crate::word::Word;

/// How many freed blocks a context remembers after their headers have gone to others.
const REMEMBERED: usize = 4096;

/// An allocation, and the sites of its start and its end; 0 where there is none.
#[derive(Clone, Copy, Debug)]
pub struct History {
    authority: usize,
    pub base: usize,
    pub size: usize,
    pub made: u32,
    pub freed: u32,
}

impl History {
    /// What is known of the allocation behind an authority. In the process, other threads may have freed it.
    pub(crate) fn find(
        authority: Authority,
        own: impl Iterator<Item = &'static FreeLog>,
        is_in_process: bool,
    ) -> Option<History> {
        if let Some(header) = authority.allocation() {
            return Some(History::of(header, authority, 0));
        }
        let header = authority.header();
        let just_ended = header.kind() == Kind::Ended
            && !authority.is_function()
            && header.generation() + Authority::GENERATION == authority.generation();
        let from_header = || {
            // SAFETY: the slot of a freed block is parked, and so has its planes.
            let site = || unsafe { state::load(Slot::parked(header).planes.start) as u32 };
            just_ended
                .then(|| History::of(header, authority, if header.has(flag::FREED) { site() } else { 0 }))
        };
        let others = FreeLog::shared().take_while(|_| is_in_process);
        own.chain(others).find_map(|freed| freed.find(authority)).or_else(from_header)
    }

    fn of(header: &Header, authority: Authority, freed: u32) -> Self {
        let made = header.site.load(Ordering::Relaxed);
        History { authority: authority.bits(), base: header.base.get(), size: header.size(), made, freed }
    }
}

/// A [`History`] that other threads may read while its own replaces it. No authority comes twice, so a reader that
/// finds the same one before and after the other words has read a whole entry.
struct Entry {
    authority: Word,
    base: Word,
    size: Word,
    sites: Word,
}

impl Entry {
    #[inline(always)]
    fn set(&self, history: History) {
        self.authority.set(0);
        self.base.set(history.base);
        self.size.set(history.size);
        self.sites.set((history.freed as usize) << 32 | history.made as usize);
        self.authority.set(history.authority);
    }

    fn get(&self, authority: usize) -> Option<History> {
        if self.authority.get() != authority {
            return None;
        }
        let (base, size, sites) = (self.base.get(), self.size.get(), self.sites.get());
        let history = History { authority, base, size, made: sites as u32, freed: (sites >> 32) as u32 };
        (self.authority.get() == authority).then_some(history)
    }
}

/// The blocks that a context freed last. It starts as zeroed pages, which cost nothing until they are needed.
#[repr(C, align(32))]
pub struct FreeLog {
    count: Word,
    /// The next in the list of those that every thread searches.
    older: Word,
    is_shared: Word,
    _unused: usize,
    ring: [Entry; REMEMBERED],
}

/// The start of that list.
static SHARED: Word = Word::new(0);

impl FreeLog {
    /// Lets reports on other threads search it. Its context must never be freed.
    pub(crate) fn share(&'static self) {
        if self.is_shared.exchange(0, 1).is_ok() {
            while let Err(newest) = SHARED.exchange(self.older.get(), ptr::from_ref(self) as usize) {
                self.older.set(newest);
            }
        }
    }

    fn shared() -> impl Iterator<Item = &'static FreeLog> {
        // SAFETY: a link is 0, or was given to `share` and so is never freed.
        let linked = |link: &Word| unsafe { (link.get() as *const FreeLog).as_ref() };
        successors(linked(&SHARED), move |freed| linked(&freed.older))
    }

    /// Notes that a block of this size is about to be freed. Its slot's planes tell where until the slot is used again.
    #[inline(always)]
    pub(super) fn note(&self, slot: Slot, block: Pointer, size: usize, freed: u32) {
        let (count, made) = (self.count.get(), slot.header.site.load(Ordering::Relaxed));
        self.count.set(count + 1);
        let history = History { authority: block.authority.bits(), base: block.address, size, made, freed };
        self.ring[count % REMEMBERED].set(history);
        // SAFETY: a slot's planes are at least a word long, and are no longer needed.
        unsafe { state::store(slot.planes.start, freed.into()) };
        slot.header.set_alone(flag::FREED);
    }

    fn find(&self, authority: Authority) -> Option<History> {
        self.ring.iter().take(self.count.get()).find_map(|entry| entry.get(authority.bits()))
    }
}
