//! The targets of function pointers.

use super::header::{Kind, flag};
use super::pool::{Class, Slot};
use super::{Authority, Header, Pointer, Pool};
use crate::lock::Lock;
use crate::trap::{Cause, Fault, Outcome};
use crate::word::Word;
use crate::{Context, HostTarget, callback_entry};

impl Header {
    /// Starts a function that is entered at `code` under a signature. One of C's with no code of ours behind it,
    /// for which that is 0, is called under any.
    pub(super) fn open_function(
        &self,
        generation: usize,
        kind: Kind,
        address: usize,
        code: usize,
        signature: u64,
    ) -> Pointer {
        let authority = generation + self.address() + Authority::FUNCTION;
        self.set_planes([code, if code == 0 { 0 } else { authority.wrapping_add(signature as usize) }], 0);
        self.open(generation, kind, flag::FUNCTION | flag::ESCAPED, [address, usize::MAX], 0)
    }
}

/// Where the slot of a callback has the two erased signatures under which it may be called.
fn signatures(callback: &'static Header) -> *mut [u64; 2] {
    Slot::bare(callback).planes.start as *mut _
}

impl Context {
    /// The code that a call through `callee` enters, where the inline test of its key failed.
    pub(crate) fn resolve(
        &self,
        callee: Pointer,
        [signature, erased]: [u64; 2],
        adapter: usize,
    ) -> Outcome<usize> {
        let refuse = |cause| Err(Fault::new(cause));
        let target = callee.authority.current();
        if callee.address == 0 {
            return refuse(Cause::NullFunction);
        }
        let is_foreign = target.is_some_and(|target| match target.kind() {
            Kind::Function => {
                (target.state.get() == 0 || target.has(flag::FOREIGN)) && target.base.get() == callee.address
            }
            kind => kind == Kind::Foreign,
        });
        if is_foreign && adapter != 0 {
            self.callee.set(callee.address);
            return Ok(adapter);
        }
        match target {
            _ if !callee.authority.is_function() => refuse(Cause::NotCallable),
            None => refuse(Cause::TargetExpired),
            Some(target) if target.base.get() != callee.address => refuse(Cause::NotCallable),
            Some(target) if target.kind() == Kind::Callback => {
                // Another thread may end the callback at any time; the host looks again, under its own lock.
                // SAFETY: the pool of callbacks is never freed.
                let known = unsafe { signatures(target).read_volatile() };
                let Some(which) = known.iter().position(|&known| known == erased) else {
                    return refuse(
                        callee.authority.current().map_or(Cause::TargetExpired, |_| Cause::SignatureMismatch),
                    );
                };
                self.callee.set(callee.authority.bits() + which);
                self.caller.set(CALLBACK_HOST.get());
                Ok(callback_entry as *const () as usize)
            }
            Some(target)
                if target.authorities.get() == callee.authority.bits().wrapping_add(signature as usize) =>
            {
                Ok(target.state.get())
            }
            Some(_) => refuse(Cause::SignatureMismatch),
        }
    }
}

/// The [`HostTarget`] that every callback runs.
static CALLBACK_HOST: Word = Word::new(0);

/// The headers of the host's callbacks, which any program on any thread may hold. A process has one such pool.
pub struct CallbackPool {
    pool: Lock<Pool>,
    host: &'static HostTarget,
}

impl CallbackPool {
    /// A pool whose callbacks all run `host`, which finds the closure by [`crate::HostCall::callee`].
    pub const fn new(host: &'static HostTarget) -> Self {
        CallbackPool { pool: Lock::new(Pool::new()), host }
    }

    /// A function pointer that may be called under either signature. `None` if memory ran out.
    pub fn open(&'static self, known: [u64; 2]) -> Option<Pointer> {
        let target = self.pool.with(|pool| pool.take(Class::BARE))?.header;
        CALLBACK_HOST.set(&raw const *self.host as usize);
        // SAFETY: a bare slot has room for two words, and this one is not in use.
        unsafe { signatures(target).write_volatile(known) };
        Some(target.open_function(target.generation(), Kind::Callback, target.address(), 0, 0))
    }

    /// Makes calls through the function pointer trap.
    ///
    /// # Safety
    /// This pool opened it, and has not closed it.
    pub unsafe fn close(&self, authority: Authority) {
        self.pool.with(|pool| pool.end(Slot::bare(authority.header()), false));
    }
}
