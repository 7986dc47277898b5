//! The border with C: exposing allocations, and finding the authority of an address.

use super::descriptor::{Kind, flag};
use super::{Authority, Descriptor, Pointer};
use crate::list::List;
use crate::trap::{Cause, Fault, Outcome};
use crate::{Context, Domain, libc};

impl Descriptor {
    fn full_authority(&self) -> Authority {
        if self.kind.get() == Kind::Function { self.authority().of_function() } else { self.authority() }
    }

    fn is_findable(&self) -> bool {
        self.kind.get().is_allocation() || self.kind.get() == Kind::Function
    }
}

/// Puts an allocation or function on the list of those with the flag `waiting`, unless it has the flag `done`.
#[inline]
fn defer(list: &List<Authority>, authority: Authority, waiting: u16, done: u16) -> Outcome {
    let waits = |found: &&Descriptor| found.is_findable() && !found.has(done | waiting);
    let Some(found) = authority.current().filter(waits) else { return Ok(()) };
    if list.is_full() {
        list.retain(|held| held.current().is_some_and(|found| found.has(waiting) && !found.has(done)));
        list.reserve(list.len() + 16)?;
    }
    found.set(waiting);
    list.push(authority)
}

impl Context {
    /// Lets an allocation or function be found by its address.
    pub(crate) fn reveal(&self, authority: Authority) -> Outcome {
        let found = authority.current().filter(|found| found.is_findable() && !found.has(flag::INDEXED));
        let (Some(descriptor), Some(domain)) = (found, self.domain()) else { return Ok(()) };
        let (start, last) = (descriptor.base.get(), descriptor.end().max(descriptor.base.get() + 1) - 1);
        domain.index.with(|index| {
            // What overlaps it was freed by C, is another name for a function, or is the host's, lent twice.
            while let Some((at, other)) = index.at_or_below(last) {
                if at < start && other.descriptor().end() <= start {
                    break;
                }
                index.remove(at, other);
                let other = other.descriptor();
                other.unset(flag::INDEXED);
                // C may as well have freed a pending block, and then the other one is the live one.
                if [descriptor, other].iter().all(|block| block.kind.get() == Kind::Heap)
                    && !descriptor.has(flag::PENDING | flag::UNTOLD)
                {
                    self.end_block(other);
                }
            }
            index.insert(start, descriptor.full_authority())
        })?;
        descriptor.set(flag::INDEXED);
        Ok(())
    }

    #[cold]
    pub(super) fn unindex(&self, descriptor: &Descriptor) {
        if let Some(domain) = self.domain() {
            domain.index.with(|index| index.remove(descriptor.base.get(), descriptor.full_authority()));
        }
        descriptor.unset(flag::INDEXED);
    }

    /// The authority of the revealed allocation or function at an address.
    pub(crate) fn find(&self, address: usize, otherwise: Authority) -> Outcome<Authority> {
        if address == 0 {
            return Ok(Authority::none());
        }
        let Some(domain) = self.domain() else { return Ok(otherwise) };
        let look = || {
            let (_, authority) = domain.index.with(|index| index.at_or_below(address))?;
            authority.current().filter(|found| address <= found.end()).map(|_| authority)
        };
        if let Some(found) = look() {
            return Ok(found);
        }
        self.expose_pending()?;
        while let Some(authority) = (otherwise == Authority::none()).then(|| self.untold.pop()).flatten() {
            self.reveal(authority)?;
        }
        Ok(look().unwrap_or(otherwise))
    }

    /// Hands a pointer to C. With `strict`, one whose target has ended traps.
    pub(crate) fn expose(&self, pointer: Pointer, strict: bool) -> Outcome {
        let Some(descriptor) = pointer.authority.current() else {
            let cause =
                if pointer.authority.is_function() { Cause::TargetExpired } else { Cause::LifetimeEnded };
            return if strict { Err(Fault::at(cause, pointer)) } else { Ok(()) };
        };
        if descriptor.kind.get() == Kind::Callback && strict {
            // A closure has no code that C could enter.
            return Err(Fault::new(Cause::NotCallable));
        }
        let reached = List::new();
        self.expose_one(pointer.authority, &reached)?;
        self.expose_all(&reached)?;
        if descriptor.has_records() { self.expose_pending() } else { Ok(()) }
    }

    fn expose_all(&self, reached: &List<Authority>) -> Outcome {
        while let Some(authority) = reached.pop() {
            self.expose_one(authority, reached)?;
        }
        Ok(())
    }

    fn expose_pending(&self) -> Outcome {
        self.expose_all(&self.pending)
    }

    fn expose_one(&self, authority: Authority, reached: &List<Authority>) -> Outcome {
        let Some(found) = authority.current().filter(|found| found.is_findable()) else { return Ok(()) };
        if found.has(flag::EXPOSED) {
            return Ok(());
        }
        self.reveal(authority)?;
        found.unset(flag::PENDING);
        found.set(flag::EXPOSED);
        if found.kind.get() == Kind::Function {
            return Ok(());
        }
        found.each_pointer(|held| reached.push(held))?;
        if found.kind.get() == Kind::Heap {
            // SAFETY: a live block of the C library.
            found.extra()?.usable.set(unsafe { libc::malloc_usable_size(found.base.get() as *mut u8) });
        }
        if found.has(flag::READ_ONLY) { Ok(()) } else { found.hand_over(self.arena.ones.address()) }
    }

    /// Notes that C could now reach an allocation. It is exposed once C is given memory that holds pointers,
    /// and until then keeps its checks.
    pub(super) fn postpone(&self, authority: Authority) -> Outcome {
        defer(&self.pending, authority, flag::PENDING, flag::EXPOSED)
    }

    /// Notes that a pointer lies in a record, where its bytes can be read as a number without our noticing. It is
    /// revealed once a number is cast to a pointer in vain.
    pub(super) fn may_reveal(&self, authority: Authority) -> Outcome {
        defer(&self.untold, authority, flag::UNTOLD, flag::INDEXED)
    }

    /// Lets an exposed allocation have uninitialised bytes again, until C next gets hold of it.
    #[inline]
    pub(super) fn withdraw(&self, allocation: &Descriptor) -> Outcome {
        if !allocation.has(flag::EXPOSED) {
            return Ok(());
        }
        allocation.unset(flag::EXPOSED);
        self.postpone(allocation.authority())
    }
}

impl Domain {
    /// Moves all that `other` knows here. False if memory ran out.
    pub fn absorb(&self, other: &Domain) -> bool {
        let take = || other.index.with(|index| index.pop());
        core::iter::from_fn(take).all(|(start, authority)| {
            self.index.with(|index| {
                let is_taken = index.at_or_below(start).is_some_and(|(at, _)| at == start);
                is_taken || index.insert(start, authority).is_ok()
            })
        })
    }
}
