//! A lock for short sections, which needs no initialisation and no operating system.

use core::sync::atomic::{AtomicBool, Ordering};

use crate::libc;

/// Hands its content to one thread at a time.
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

    /// Takes the lock for good, as the process is about to end. Its holder may be a call that a signal has
    /// interrupted, or a thread that `fork` has left behind, so this does not wait for long.
    pub fn seize(&self) -> &T {
        patiently(|| !self.held.swap(true, Ordering::Acquire));
        &self.content
    }
}

/// Tries something until it succeeds, or until any thread that runs has had ample time to let it.
pub fn patiently(attempt: impl FnMut() -> bool) {
    within(100, attempt);
}

/// The same, for about so many milliseconds. Tells whether it succeeded.
pub fn within(milliseconds: usize, mut attempt: impl FnMut() -> bool) -> bool {
    const YIELDS: usize = 200;
    (0..YIELDS + milliseconds).any(|round| {
        let has_succeeded = attempt();
        match round {
            _ if has_succeeded => {}
            ..YIELDS => _ = libc::sched_yield(),
            _ => libc::sleep_a_millisecond(),
        }
        has_succeeded
    })
}
