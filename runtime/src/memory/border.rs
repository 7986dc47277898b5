//! The border with C: exposing allocations, and finding the authority of an address.

use super::header::{Kind, flag};
use super::state::Bytes;
use super::{Authority, Header, Pointer};
use crate::pages::PAGE;
use crate::sparse::Sparse;
use crate::trap::{Cause, Fault, Outcome};
use crate::word::Word;
use crate::{Context, libc};

/// How far from a pointer that C is given we look for cells that it may be about to fill anew.
const OUT_CELLS: usize = 256;

/// What `malloc_usable_size` said when a heap block was exposed, by its header.
static USABLE: Sparse<Word> = Sparse::new();

fn usable_size(block: &Header) -> usize {
    // SAFETY: the block is live as far as we know; if C has freed it, its pointers are outside the promise.
    unsafe { libc::malloc_usable_size(block.base.get() as *mut u8) }
}

impl Context {
    /// The live allocation or function of ours at an address.
    #[inline]
    fn find(&self, address: usize) -> Option<Authority> {
        let loan = || self.root().chain().find_map(|context| context.locals.loan_at(address));
        self.index().and_then(|index| index.find(address)).or_else(loan)
    }

    /// The authority of an integer that is cast to a pointer.
    #[inline]
    pub(crate) fn regain(&self, address: usize) -> Authority {
        if address < PAGE {
            return Authority::none();
        }
        self.find(address).unwrap_or_else(|| {
            let is_foreign = self.index().is_some_and(|index| index.may_be_foreign(address));
            if is_foreign { Authority::foreign() } else { Authority::none() }
        })
    }

    /// The authority of an address that came from C.
    #[inline]
    pub(crate) fn authority_from_c(&self, address: usize) -> Authority {
        if address < PAGE {
            return Authority::none();
        }
        self.find(address).filter(|found| !self.was_replaced(found.header(), address)).unwrap_or_else(|| {
            self.index().inspect(|index| index.note_foreign(address));
            Authority::foreign()
        })
    }

    /// Ends an exposed block if C hands its address back for a block of another size.
    fn was_replaced(&self, block: &'static Header, address: usize) -> bool {
        let is_replaced = block.kind() == Kind::Heap
            && block.has(flag::EXPOSED)
            && block.base.get() == address
            && USABLE
                .get(block.address() / size_of::<Header>())
                .is_some_and(|usable| usable.get() != usable_size(block));
        if is_replaced {
            self.end_block(block, false);
        }
        is_replaced
    }

    /// The authority of an address that is loaded as a pointer, but was not stored as one.
    #[inline]
    pub(super) fn recover(&self, address: usize, is_from_c: bool, is_c: bool) -> Authority {
        match (is_from_c, is_c) {
            (true, _) => self.authority_from_c(address),
            (false, true) => self.regain(address),
            (false, false) => Authority::none(),
        }
    }

    /// Notes that a pointer has become an integer.
    pub(crate) fn reveal(&self, pointer: Pointer) {
        match pointer.authority.current() {
            Some(header) if header.kind() == Kind::Foreign => {
                _ = self.index().inspect(|index| index.note_foreign(pointer.address))
            }
            Some(header) => _ = header.set(flag::ESCAPED),
            None => {}
        }
    }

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
        self.expose_reachable(pointer.authority)?;
        if header.kind().is_allocation() && header.holds(pointer, 0) && !pointer.authority.is_read_only() {
            // C may put a new block of the same address where an ended pointer lies, which its seal would not show.
            let (whole, offset) = (Bytes::whole(header), pointer.address - header.base.get());
            whole.part(offset, (whole.len - offset).min(OUT_CELLS)).each_pointer(|cell, held| {
                held.current().is_none().then(|| cell.set_numbers());
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Exposes an allocation, and all that it leads to.
    #[inline]
    pub(super) fn expose_reachable(&self, authority: Authority) -> Outcome {
        let mut next = Some(authority);
        while let Some(authority) = next {
            if let Some(header) = authority.allocation().filter(|header| !header.has(flag::EXPOSED)) {
                self.expose_one(header)?;
            }
            next = self.reached.pop();
        }
        Ok(())
    }

    fn expose_one(&self, header: &'static Header) -> Outcome {
        if header.kind() == Kind::Heap {
            let usable = USABLE.make(header.address() / size_of::<Header>()).ok_or(Fault::OUT_OF_MEMORY)?;
            usable.set(usable_size(header));
        }
        let (whole, written) =
            (Bytes::whole(header), if header.has(flag::READ_ONLY) { 0 } else { flag::FROM_C });
        header.set(flag::EXPOSED | flag::ESCAPED | written);
        if written != 0 {
            whole.settle();
        }
        whole.each_pointer(|_, held| self.reached.push(held))
    }

    /// Tracks a block that the C library has made or resized. It stays foreign if memory ran out.
    pub(super) fn adopt(&self, address: usize, size: usize) -> Pointer {
        let block = self
            .track_block(address, size, 0)
            .inspect(|block| block.authority.header().set_alone(flag::FROM_C));
        block.unwrap_or(Pointer { address, authority: Authority::foreign() })
    }
}
