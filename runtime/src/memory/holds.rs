//! Keeps an allocation's memory in place while a thread that has no claim to it looks at it.
//!
//! Exposing follows every stored pointer, also to a block that another thread is about to free. The one pins the header
//! and then asks whether it lives. The other ends it and then waits for the pin. So one of the two gives way.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, fence};

use super::{Authority, Header};
use crate::lock::within;
use crate::{libc, thread};

/// Many headers share each count.
static PINS: [AtomicU32; 61] = [const { AtomicU32::new(0) }; _];

/// A pin that outlasts so many milliseconds was left by `fork`, or by a jump out of a signal handler.
const PATIENCE: usize = 3000;

fn pins_of(header: &Header) -> &'static AtomicU32 {
    &PINS[header.address() % PINS.len()]
}

impl Authority {
    /// Runs `work` if its allocation lives. That may end meanwhile, but its bytes and planes stay.
    pub(super) fn while_pinned<T>(self, work: impl FnOnce(&'static Header) -> T) -> Option<T> {
        let pins = thread::are_several().then(|| pins_of(self.header()));
        pins.inspect(|pins| _ = pins.fetch_add(1, SeqCst));
        let result = self.allocation().map(work);
        pins.inspect(|pins| _ = pins.fetch_update(SeqCst, Relaxed, |count| count.checked_sub(1)));
        result
    }
}

impl Header {
    /// Comes between the end of an allocation and the release of its memory.
    #[inline(always)]
    pub(super) fn await_pins(&self) {
        if thread::are_several() {
            self.wait();
        }
    }

    #[inline(never)]
    fn wait(&self) {
        fence(SeqCst);
        let is_free = || pins_of(self).load(SeqCst) == 0;
        if !is_free() && !libc::keeping_errno(|| within(PATIENCE, is_free)) {
            pins_of(self).store(0, SeqCst);
        }
    }
}
