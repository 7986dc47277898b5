//! A lock for short sections, which needs no initialisation and no operating system.

use core::sync::atomic::{AtomicBool, Ordering};

use crate::libc;

/// Hands its content to one thread at a time.
#[derive(Default)]
pub struct Lock<T> {
    held: AtomicBool,
    content: T,
}

// SAFETY: the content is reached only inside `with`, by one thread at a time, and the runtime's data is
// tied to no thread.
unsafe impl<T> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(content: T) -> Self {
        Lock { held: AtomicBool::new(false), content }
    }

    /// Runs `work`, which must not take this lock again.
    pub fn with<R>(&self, work: impl FnOnce(&T) -> R) -> R {
        while self.held.swap(true, Ordering::Acquire) {
            libc::sched_yield();
        }
        let result = work(&self.content);
        self.held.store(false, Ordering::Release);
        result
    }
}
