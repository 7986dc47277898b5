//! The targets of function pointers.

use super::descriptor::Kind;
use super::{Arena, Authority, Descriptor, Pointer};
use crate::lock::Lock;
use crate::trap::{Cause, Fault, Outcome};
use crate::{Context, HostTarget, StaticItem, callback_entry};

impl Descriptor {
    pub(super) fn describe_function(&self, item: &StaticItem) {
        self.kind.set(Kind::Function);
        self.base.set(item.address);
        self.size.set(0);
        self.shadow.set(item.detail);
        // A function of C's that has no code of ours behind it is called under any signature.
        if item.detail != 0 {
            self.mask.set(item.authority.bits().wrapping_add(item.size as usize));
        }
    }
}

impl Context {
    /// The code that a call through `callee` enters, where the inline test of its key failed.
    pub(crate) fn resolve(&self, callee: Pointer, signature: u64, adapter: usize) -> Outcome<usize> {
        let refuse = |cause| Err(Fault::new(cause));
        let target = callee.authority.current();
        if callee.address == 0 {
            return refuse(Cause::NullFunction);
        }
        let is_foreign = target.is_some_and(|target| match target.kind.get() {
            Kind::Function => target.shadow.get() == 0,
            kind => kind == Kind::Foreign,
        });
        if is_foreign && adapter != 0 {
            self.callee.set(callee.address);
            return Ok(adapter);
        }
        let key = callee.authority.bits().wrapping_add(signature as usize);
        match target {
            _ if !callee.authority.is_function() => refuse(Cause::NotCallable),
            None => refuse(Cause::TargetExpired),
            Some(target) if target.mask.get() == key => Ok(target.shadow.get()),
            Some(target) if target.kind.get() == Kind::Callback => {
                // Another thread may end the callback at any time; the host looks again, under its own lock.
                let (keys, host) = ([target.size.get(), target.site.get()], target.shadow.get());
                if !keys.contains(&key) {
                    return refuse(
                        callee.authority.current().map_or(Cause::TargetExpired, |_| Cause::SignatureMismatch),
                    );
                }
                self.callee.set(callee.authority.bits());
                self.caller.set(host);
                Ok(callback_entry as *const () as usize)
            }
            Some(_) => refuse(Cause::SignatureMismatch),
        }
    }
}

/// The descriptors of the host's callbacks, which any program on any thread may hold.
pub struct CallbackPool {
    arena: Lock<Arena>,
    host: &'static HostTarget,
}

impl CallbackPool {
    /// A pool whose callbacks all run `host`, which finds the closure by [`crate::HostCall::callee`].
    pub const fn new(host: &'static HostTarget) -> Self {
        CallbackPool { arena: Lock::new(Arena::new()), host }
    }

    /// A function pointer that may be called under either signature. `None` if memory ran out.
    pub fn open(&'static self, signatures: [u64; 2]) -> Option<Pointer> {
        let target = self.arena.with(|arena| arena.reuse(0).or_else(|| arena.carve(0).ok()))?;
        let authority = target.authority().of_function();
        let [first, second] = signatures.map(|hash| authority.bits().wrapping_add(hash as usize));
        target.size.set(first);
        target.site.set(second);
        target.shadow.set(&raw const *self.host as usize);
        target.kind.set(Kind::Callback);
        Some(Pointer { address: &raw const *target as usize, authority })
    }

    /// Makes calls through the function pointer trap.
    ///
    /// # Safety
    /// This pool opened it, and has not closed it.
    pub unsafe fn close(&self, authority: Authority) {
        self.arena.with(|arena| arena.recycle(authority.descriptor()));
    }
}
