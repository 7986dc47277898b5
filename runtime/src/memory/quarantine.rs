//! Keeps the addresses of freed blocks that C has seen from being used again soon.
//!
//! If C put a new block of that address in a cell that still holds the ended pointer, no byte would change, and the
//! pointer would stay ended.

use core::cell::Cell;

use super::pool::Class;
use crate::libc;

const BLOCKS: usize = 256;

/// The blocks that a context freed last; 0 where there is none.
pub struct Quarantine {
    blocks: [Cell<usize>; BLOCKS],
    count: Cell<usize>,
}

impl Quarantine {
    pub const fn new() -> Self {
        Quarantine { blocks: [const { Cell::new(0) }; _], count: Cell::new(0) }
    }

    /// Frees a block of this size, but for its first bytes.
    ///
    /// # Safety
    /// The block is the C library's, and is not used again.
    pub(super) unsafe fn admit(&self, block: usize, size: usize) {
        // SAFETY: as promised by the caller, now and before.
        unsafe {
            let stub = if size > Class::LARGEST { libc::realloc(block as *mut u8, 1) as usize } else { 0 };
            let place = &self.blocks[self.count.replace(self.count.get() + 1) % BLOCKS];
            libc::free(place.replace(if stub == 0 { block } else { stub }) as *mut u8);
        }
    }
}

impl Drop for Quarantine {
    fn drop(&mut self) {
        // SAFETY: `admit` was given them.
        self.blocks.iter().for_each(|block| unsafe { libc::free(block.get() as *mut u8) });
    }
}
