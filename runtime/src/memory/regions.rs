//! The latest large mappings that the program has made. Nothing of ours lies in one, so all of it is foreign.

use core::mem::offset_of;
use core::sync::atomic::{AtomicUsize, Ordering};

use super::{Authority, Header};
use crate::word::Word;

const COUNT: usize = 16;

/// Its bounds are tested as those of a [`Header`] are, with the probe for an authority.
#[repr(C)]
struct Region {
    base: Word,
    /// Zero once it has ended.
    end: Word,
    probe: Word,
}

const _: () = assert!(offset_of!(Region, base) == Header::BASE && offset_of!(Region, end) == Header::END);

impl Region {
    /// Its probe and its end, if it has one of these bytes.
    #[inline]
    fn overlapping(&self, start: usize, len: usize) -> Option<[usize; 2]> {
        let (probe, end) = (self.probe.get(), self.end.get());
        (start + probe < end && self.base.get() < start + len).then_some([probe, end])
    }
}

pub(super) struct Regions {
    all: [Region; COUNT],
    made: AtomicUsize,
}

impl Regions {
    pub const fn new() -> Self {
        let all = [const { Region { base: Word::new(0), end: Word::new(0), probe: Word::new(0) } }; COUNT];
        Regions { all, made: AtomicUsize::new(0) }
    }

    #[inline]
    fn used(&self) -> impl Iterator<Item = &Region> {
        self.all.iter().take(self.made.load(Ordering::Relaxed))
    }

    /// It takes the place of the oldest, in a later generation.
    pub fn add(&self, start: usize, len: usize) {
        self.end_within(start, len);
        let number = self.made.fetch_add(1, Ordering::Relaxed);
        let (region, spent) =
            (&self.all[number % COUNT], (number / COUNT).saturating_mul(Authority::GENERATION));
        region.end.set(0);
        if spent < Authority::FIRST_GENERATION {
            region.base.set(start);
            region.probe.set(Authority::FIRST_GENERATION - spent + &raw const *region as usize);
            region.end.set(start + len + region.probe.get());
        }
    }

    /// Ends those that had one of these bytes, which are now something else.
    #[inline]
    pub fn end_within(&self, start: usize, len: usize) {
        for region in self.used() {
            region.overlapping(start, len).inspect(|&[_, end]| _ = region.end.exchange(end, 0));
        }
    }

    #[inline]
    pub fn probe_at(&self, address: usize) -> Option<usize> {
        let is_plausible = address < Authority::GENERATION;
        self.used()
            .filter(|_| is_plausible)
            .find_map(|region| region.overlapping(address, 1))
            .map(|[probe, _]| probe)
    }
}
