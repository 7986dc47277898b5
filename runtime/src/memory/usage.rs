//! How much of the heap is in use.

use core::cell::Cell;

use super::Authority;

/// No allocation reaches this size, which keeps every offset well below a generation.
const TOO_LARGE: usize = Authority::GENERATION / 2;
/// What a block counts against the heap's limit besides its size.
const OVERHEAD: usize = 112;

pub struct HeapUsage {
    /// Bytes that it may still take.
    pub budget: Cell<isize>,
    /// Blocks made, less those freed.
    pub blocks: Cell<isize>,
}

impl HeapUsage {
    #[inline(always)]
    pub(super) fn allows(&self, size: usize, instead_of: Option<usize>) -> bool {
        size < TOO_LARGE && cost(size) <= self.budget.get() + instead_of.map_or(0, cost)
    }

    #[inline(always)]
    pub(super) fn add(&self, blocks: isize, size: usize) {
        self.budget.set(self.budget.get() - blocks * cost(size));
        self.blocks.set(self.blocks.get() + blocks);
    }
}

#[inline(always)]
fn cost(size: usize) -> isize {
    (size + OVERHEAD) as isize
}
