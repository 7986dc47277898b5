//! Planes that do not fit behind their header.

use core::sync::atomic::{AtomicUsize, Ordering};

use super::Header;
use super::state::{self, UNSET};
use crate::arch::CHUNK;
use crate::libc;
use crate::pages::{self, PAGE};

/// From this capacity on, planes are mapped so that only the pages which are written take memory.
pub(super) const HUGE: usize = 8 << 20;
/// From this one on they are too, if the bytes are untouched: a buffer is often sized for the worst case.
const LARGE: usize = 2 << 20;
/// Each takes dozens of mappings, of which the kernel allows some 65,000.
const MOST_LARGE: usize = 64;
/// From this length on, filling states takes so long that it pays to ask whether their pages are new.
const POPULATED: usize = 1 << 20;

/// How many planes that are large, and not huge, are mapped.
static LARGE_COUNT: AtomicUsize = AtomicUsize::new(0);

/// The capacity tells where planes came from.
fn is_mapped(capacity: usize) -> bool {
    capacity >= LARGE && capacity.is_multiple_of(PAGE)
}

/// How far into its planes an allocation at this address starts. Only one in a named section can lie so.
#[inline(always)]
pub(super) fn skew(base: usize) -> usize {
    base % Header::STATE_ALIGN as usize
}

/// The C library starts each large block at the same place in a page. A load would then wait for a store to the states of its
/// bytes, since the processor first compares only the low bits of addresses.
fn margin(capacity: usize) -> usize {
    if capacity >= 64 << 10 { PAGE / 2 + 320 } else { 0 }
}

/// The states, and then the authorities, of an allocation of up to `capacity` bytes. That is at least a [`CHUNK`], so one can
/// be read at any state.
#[derive(Clone, Copy)]
pub(super) struct Planes {
    pub start: usize,
    pub capacity: usize,
}

impl Planes {
    /// Planes in which the `len` bytes at `base` have one state, that of numbers or [`UNSET`].
    pub fn new(capacity: usize, [base, len]: [usize; 2], state: u8) -> Option<Self> {
        let is_lazy = capacity >= HUGE - PAGE
            || len >= LARGE
                && LARGE_COUNT.load(Ordering::Relaxed) < MOST_LARGE
                && pages::is_resident(base + len / 2) == Some(false);
        let capacity = capacity.max(CHUNK).next_multiple_of(if is_lazy { PAGE } else { 8 });
        let capacity = if is_mapped(capacity) == is_lazy { capacity } else { capacity + 8 };
        let room = 2 * capacity + margin(capacity);
        let block = if is_lazy { pages::map(room)? } else { libc::malloc(room) as usize };
        let start = Some(block).filter(|&block| block != 0)? + margin(capacity);
        if is_lazy && capacity < HUGE {
            LARGE_COUNT.fetch_add(1, Ordering::Relaxed);
        }
        // A page that is filled lazily costs more once it is written, as the start of a buffer likely is.
        let eager = match is_lazy {
            true if state != UNSET => return Some(Planes { start, capacity }),
            true if capacity >= HUGE => 0,
            true => len / 2,
            false => len,
        };
        let [rest, end] = [(start + eager) / PAGE * PAGE, (start + len).next_multiple_of(PAGE)];
        // SAFETY: the planes are new, and that large. If mapped, so are their pages.
        unsafe {
            let eager = if is_lazy && pages::fill_lazily(rest, end - rest, state) { eager } else { len };
            if eager >= POPULATED && pages::is_resident(start + eager / 2) == Some(false) {
                pages::populate(start, eager);
            }
            state::fill(start, state, eager);
        }
        Some(Planes { start, capacity })
    }

    /// Those of a live allocation that has some.
    #[inline]
    pub fn of(header: &Header) -> Self {
        let base = header.base.get();
        Planes {
            start: header.state.get().wrapping_add(base - skew(base)),
            capacity: header.authorities.get(),
        }
    }

    /// Gives them to the allocation that is about to start at `base`.
    #[inline(always)]
    pub fn attach(self, header: &Header, base: usize) {
        header.set_planes([self.start.wrapping_sub(base - skew(base)), self.capacity], -1);
    }

    /// # Safety
    /// They came from [`Self::new`], and no allocation has them.
    pub unsafe fn free(self) {
        let block = self.start - margin(self.capacity);
        // SAFETY: the capacity tells where they came from.
        unsafe {
            if is_mapped(self.capacity) {
                LARGE_COUNT.fetch_sub((self.capacity < HUGE).into(), Ordering::Relaxed);
                pages::unmap(block, 2 * self.capacity + margin(self.capacity))
            } else {
                libc::free(block as *mut u8)
            }
        }
    }
}
