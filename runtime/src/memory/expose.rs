//! Handing allocations to unknown C. Other threads may be writing or freeing what they lead to, or exposing it too.

use core::sync::atomic::{AtomicBool, Ordering};

use super::header::{Kind, flag};
use super::state::{Bytes, SPECIAL, UNSET};
use super::{Authority, Header, Pointer, guess, holds};
use crate::list::List;
use crate::sparse::Sparse;
use crate::trap::{Cause, Fault, Outcome};
use crate::{Context, thread};

/// How far from a pointer that C is given its bytes are looked at each time.
const NEAR: usize = 256;

/// What a context needs while it exposes.
pub struct Exposure {
    /// Allocations that are yet to be visited.
    reached: List<Authority>,
    /// Those that are ready to be flagged, and the same by header.
    ready: List<Authority>,
    is_ready: Sparse<AtomicBool>,
}

impl Exposure {
    pub const fn new() -> Self {
        Exposure { reached: List::new(), ready: List::new(), is_ready: Sparse::new() }
    }

    fn readiness(&self, authority: Authority) -> Outcome<&AtomicBool> {
        self.is_ready.make(authority.header().address() / size_of::<Header>()).ok_or(Fault::OUT_OF_MEMORY)
    }
}

fn is_due(authority: Authority) -> bool {
    authority.allocation().is_some_and(|header| !header.has(flag::EXPOSED))
}

impl Context {
    /// Hands a pointer to unknown C. With `strict`, one whose target has ended traps.
    pub(crate) fn expose(&self, pointer: Pointer, strict: bool) -> Outcome {
        let Some(header) = pointer.authority.current() else {
            let cause =
                if pointer.authority.is_function() { Cause::TargetExpired } else { Cause::LifetimeEnded };
            return if strict { Err(Fault::at(cause, pointer)) } else { Ok(()) };
        };
        if header.kind() == Kind::Callback && strict {
            // A closure has no code that C could enter.
            return Err(Fault::new(Cause::NotCallable));
        }
        self.expose_reachable(pointer)?;
        if header.kind().is_allocation() && header.holds(pointer, 0) && !pointer.authority.is_read_only() {
            self.refresh(Bytes { header, start: pointer.address, len: header.size_from(pointer).min(NEAR) })?;
        }
        Ok(())
    }

    /// Looks again at the bytes that C is most likely to use. A store that tested the flags just before another thread
    /// exposed their allocation has been missed.
    ///
    /// It also turns ended and overwritten pointers into numbers. C may store a new block of the same address there,
    /// which the seal would not show.
    fn refresh(&self, near: Bytes) -> Outcome {
        if near.header.has(flag::PLAIN) || near.any() & SPECIAL == 0 {
            return Ok(());
        }
        near.settle();
        near.each_shared_pointer(|cell, address, held| {
            let Some(authority) = held.filter(|held| !held.has_ended()) else {
                cell.set_numbers();
                return Ok(());
            };
            self.expose_reachable(Pointer { address, authority })
        })
    }

    /// Exposes a pointer's allocation, and all that it leads to.
    #[inline]
    pub(super) fn expose_reachable(&self, pointer: Pointer) -> Outcome {
        self.note_if_stray(pointer)?;
        if is_due(pointer.authority) { self.expose_from(pointer.authority) } else { Ok(()) }
    }

    #[inline(never)]
    fn expose_from(&self, first: Authority) -> Outcome {
        let exposure = &self.exposure;
        thread::are_several().then(holds::drop_inherited);
        // A thread or a signal handler that sees the flag lets C write at once, so all must be ready before any gets it.
        self.walk(first, |authority, header| {
            if exposure.readiness(authority)?.swap(true, Ordering::Relaxed) {
                return Ok(());
            }
            exposure.ready.push(authority)?;
            // Generated code then hands it to C without a call. Another thread could make that untrue unseen.
            (self.open_to_c(header, 0)? && !thread::are_several()).then(|| header.set(flag::PLAIN));
            Ok(())
        })?;
        let flag_one = |_, header: &'static Header| {
            if header.kind() == Kind::Heap {
                guess::watch(header)?;
            }
            self.open_to_c(header, flag::EXPOSED).map(drop)
        };
        while let Some(last) = exposure.ready.pop() {
            exposure.readiness(last)?.store(false, Ordering::Relaxed);
            self.walk(last, flag_one)?;
        }
        // A call that a handler jumped out of may have left it marked as ready, but off the list.
        self.walk(first, flag_one)
    }

    /// Visits an allocation, and those that the visits reach, unless they are exposed.
    fn walk(&self, first: Authority, visit: impl Fn(Authority, &'static Header) -> Outcome) -> Outcome {
        let mut next = Some(first);
        while let Some(authority) = next {
            if is_due(authority) {
                authority.while_held(|header| visit(authority, header)).transpose()?;
            }
            next = self.exposure.reached.pop();
        }
        Ok(())
    }

    /// Lets C write an allocation's bytes, and reaches what they point to. Tells whether all are numbers.
    fn open_to_c(&self, header: &'static Header, flags: u8) -> Outcome<bool> {
        let is_writable = !header.has(flag::READ_ONLY);
        header.set(flags | flag::ESCAPED | if is_writable { flag::FROM_C } else { 0 });
        let whole = Bytes::whole(header);
        let mut special = if header.has(flag::PLAIN) { 0 } else { whole.any() & SPECIAL };
        if is_writable && special & UNSET != 0 {
            whole.settle();
            special &= !UNSET;
        }
        if special != 0 {
            whole.each_shared_pointer(|_, address, authority| {
                let found = authority.or_else(|| self.find(address % Authority::GENERATION));
                let Some(authority) = found else { return Ok(()) };
                self.note_if_stray(Pointer { address, authority })?;
                self.exposure.reached.push(authority)
            })?;
        }
        Ok(special == 0)
    }
}
