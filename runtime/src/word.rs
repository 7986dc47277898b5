//! A word that other threads may read while it is written.

use core::sync::atomic::{AtomicUsize, Ordering};

/// Reads and writes are plain moves, which keep their order.
#[repr(transparent)]
#[derive(Debug, Default)]
pub struct Word(AtomicUsize);

impl Word {
    pub const fn new(bits: usize) -> Self {
        Word(AtomicUsize::new(bits))
    }

    #[inline(always)]
    pub fn get(&self) -> usize {
        self.0.load(Ordering::Acquire)
    }

    #[inline(always)]
    pub fn set(&self, bits: usize) {
        self.0.store(bits, Ordering::Release);
    }

    pub fn take(&self) -> usize {
        self.0.swap(0, Ordering::AcqRel)
    }

    /// Writes `new` if the word holds `old`; else gives what it holds.
    pub fn exchange(&self, old: usize, new: usize) -> Result<usize, usize> {
        self.0.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire)
    }
}
