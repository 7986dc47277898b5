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
        let start = if is_lazy {
            let start = pages::map(2 * capacity)?;
            LARGE_COUNT.fetch_add((capacity < HUGE).into(), Ordering::Relaxed);
            start
        } else {
            let block = libc::malloc(2 * capacity + margin(capacity)) as usize;
            if block == 0 { 0 } else { block + margin(capacity) }
        };
        // SAFETY: the planes are new, and that large.
        unsafe {
            let is_filled =
                is_lazy && (state != UNSET || pages::fill_lazily(start, len.next_multiple_of(PAGE), state));
            if start != 0 && !is_filled {
                state::fill(start, state, len);
            }
        }
        (start != 0).then_some(Planes { start, capacity })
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
        // SAFETY: the capacity tells where they came from.
        unsafe {
            if is_mapped(self.capacity) {
                LARGE_COUNT.fetch_sub((self.capacity < HUGE).into(), Ordering::Relaxed);
                pages::unmap(self.start, 2 * self.capacity)
            } else {
                libc::free((self.start - margin(self.capacity)) as *mut u8)
            }
        }
    }
}
