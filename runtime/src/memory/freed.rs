//! What a report can still tell of an allocation, also after it has ended.

use core::cell::Cell;
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering;

use super::header::{Kind, flag};
use super::pool::Spare;
use super::{Authority, Header, state};
use crate::Context;

/// How many freed blocks a context remembers after their headers have gone to others.
const REMEMBERED: usize = 512;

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
    #[inline(always)]
    fn of(header: &Header, authority: Authority, freed: u32) -> Self {
        let made = header.site.load(Ordering::Relaxed);
        History { authority: authority.bits(), base: header.base.get(), size: header.size(), made, freed }
    }
}

/// The blocks that were freed last.
pub struct Freed {
    ring: [Cell<MaybeUninit<History>>; REMEMBERED],
    count: Cell<usize>,
}

impl Freed {
    pub const fn new() -> Self {
        Freed { ring: [const { Cell::new(MaybeUninit::uninit()) }; _], count: Cell::new(0) }
    }

    /// Notes that a block is about to be freed. Its cell's planes tell where until the cell is used again.
    #[inline(always)]
    pub(super) fn note(&self, cell: Spare, authority: Authority, site: u32) {
        let position = self.count.replace(self.count.get() + 1) % REMEMBERED;
        self.ring[position].set(MaybeUninit::new(History::of(cell.header, authority, site)));
        // SAFETY: a cell's planes are at least a word long, and are no longer needed.
        unsafe { state::store(cell.planes.start, site.into()) };
        cell.header.set_alone(flag::FREED);
    }

    fn find(&self, authority: Authority) -> Option<History> {
        // SAFETY: that many entries were written.
        let written =
            self.ring.iter().take(self.count.get()).map(|entry| unsafe { entry.get().assume_init() });
        written.clone().find(|history| history.authority == authority.bits())
    }
}

impl Context {
    /// What is known of the allocation behind an authority.
    pub(crate) fn history(&self, authority: Authority) -> Option<History> {
        if let Some(header) = authority.allocation() {
            return Some(History::of(header, authority, 0));
        }
        let header = authority.header();
        let just_ended = header.kind() == Kind::Ended
            && !authority.is_function()
            && header.generation() + Authority::GENERATION == authority.generation();
        let from_header = || {
            // SAFETY: the cell of a freed block is parked, and so has its planes.
            let site = || unsafe { state::load(Spare::parked(header).planes.start) as u32 };
            just_ended
                .then(|| History::of(header, authority, if header.has(flag::FREED) { site() } else { 0 }))
        };
        self.root().chain().find_map(|context| context.freed.find(authority)).or_else(from_header)
    }
}
