//! Keeps an allocation's memory in place while a thread that has no claim to it looks at it.
//!
//! Exposing follows every stored pointer, also to a block that another thread is about to free. The one holds the header
//! and then asks whether it lives. The other ends it and then waits until it is let go. So one of the two gives way.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicI32, AtomicU32, fence};

use super::{Authority, Header};
use crate::lock::within;
use crate::{libc, thread};

/// Many headers share each count.
static HOLDS: [AtomicU32; 251] = [const { AtomicU32::new(0) }; _];

/// A hold that outlasts so many milliseconds was left by a jump out of a signal handler.
const PATIENCE: usize = 3000;

/// The process whose threads have made the holds, or 0.
static PROCESS: AtomicI32 = AtomicI32::new(0);

/// Comes before any hold is made or waited for. `fork` copies the holds, but not the threads that would take them back.
pub(super) fn drop_inherited() {
    let own = libc::getpid();
    if ![0, own].contains(&PROCESS.swap(own, SeqCst)) {
        HOLDS.iter().for_each(|holds| holds.store(0, SeqCst));
    }
}

fn holds_of(header: &Header) -> &'static AtomicU32 {
    &HOLDS[header.address() % HOLDS.len()]
}

impl Authority {
    /// Runs `work` if its allocation lives. That may end meanwhile, but its bytes and planes stay.
    pub(super) fn while_held<T>(self, work: impl FnOnce(&'static Header) -> T) -> Option<T> {
        let holds = thread::are_several().then(|| holds_of(self.header()));
        holds.inspect(|holds| _ = holds.fetch_add(1, SeqCst));
        let result = self.allocation().map(work);
        holds.inspect(|holds| _ = holds.fetch_update(SeqCst, Relaxed, |count| count.checked_sub(1)));
        result
    }
}

impl Header {
    /// Comes between the end of an allocation and the release of its memory.
    #[inline(always)]
    pub(super) fn await_holds(&self) {
        if thread::are_several() {
            self.wait();
        }
    }

    #[inline(never)]
    fn wait(&self) {
        fence(SeqCst);
        let is_free = || holds_of(self).load(SeqCst) == 0;
        if is_free() {
            return;
        }
        drop_inherited();
        if !libc::keeping_errno(|| within(PATIENCE, is_free)) {
            holds_of(self).store(0, SeqCst);
        }
    }
}
