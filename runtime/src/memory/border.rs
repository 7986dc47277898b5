//! The border with C: exposing allocations, and finding the authority of an address.

use super::header::{Kind, flag};
use super::planes::Planes;
use super::state::{self, Bytes};
use super::{Authority, Header, Pointer};
use crate::arch::ADDRESS_BITS;
use crate::pages::{self, PAGE};
use crate::sparse::Sparse;
use crate::trap::{Cause, Fault, Outcome};
use crate::word::Word;
use crate::{Context, libc};

/// How far from a pointer that C is given we look for cells that it may be about to fill anew.
const OUT_CELLS: usize = 256;

/// What `malloc_usable_size` said when a heap block was exposed, by its header.
static USABLE: Sparse<Word> = Sparse::new();

/// By address: the authority of a pointer that C was given while it lay outside its allocation.
static STRAYS: Sparse<Word> = Sparse::new();

/// The C library may unmap a block of this size when it is freed.
const UNMAPPABLE: usize = 64 << 10;

/// Fills the [`slack`] of an exposed block.
const CANARY: u8 = 0xa5;

fn usable_size(block: &Header) -> usize {
    // SAFETY: the block is live as far as we know; if C has freed it, its pointers are outside the promise.
    unsafe { libc::malloc_usable_size(block.base.get() as *mut u8) }
}

/// The bytes after a heap block that the C library and the planes have room for.
fn slack(block: &'static Header, usable: usize) -> Bytes {
    let len = usable.min(Planes::of(block).capacity).saturating_sub(block.size());
    Bytes { header: block, start: block.base.get() + block.size(), len }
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
        let is_meant = |found: &Authority| {
            let stray = STRAYS.get(address).map_or(0, Word::get);
            (stray == 0 || Authority(stray).current().is_none()) && self.survives_c(found.header(), address)
        };
        self.find(address).filter(is_meant).unwrap_or_else(|| {
            self.index().inspect(|index| index.note_foreign(address));
            Authority::foreign()
        })
    }

    /// Whether an allocation is still what C means by this address. C may have put another heap block in its place.
    /// One of another usable size ends ours. Any other shows only if C has written past our end; ours then grows.
    fn survives_c(&self, block: &'static Header, address: usize) -> bool {
        let may_be_new =
            block.kind() == Kind::Heap && block.has(flag::EXPOSED) && block.base.get() == address;
        let known = may_be_new.then(|| USABLE.get(block.address() / size_of::<Header>())).flatten();
        let Some(usable) = known.map(Word::get) else { return true };
        if usable >= UNMAPPABLE && !pages::is_mapped(address) || usable != usable_size(block) {
            self.end_block(block, false);
            return false;
        }
        let slack = slack(block, usable);
        // SAFETY: the block has that usable size.
        if unsafe { core::slice::from_raw_parts(slack.start as *const u8, slack.len) }
            .iter()
            .any(|&byte| byte != CANARY)
        {
            slack.set_state(0);
            self.account().add(-1, block.size());
            block.end.set(slack.start + slack.len + block.authority().bits());
            self.account().add(1, block.size());
        }
        true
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
                _ = self.index().inspect(|index| index.note_integer(pointer.address))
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
        self.expose_reachable(pointer)?;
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

    /// Exposes a pointer's allocation, and all that it leads to.
    #[inline]
    pub(super) fn expose_reachable(&self, pointer: Pointer) -> Outcome {
        self.note_if_stray(pointer)?;
        let mut next = Some(pointer.authority);
        while let Some(authority) = next {
            if let Some(header) = authority.allocation().filter(|header| !header.has(flag::EXPOSED)) {
                self.expose_one(header)?;
            }
            next = self.reached.pop();
        }
        Ok(())
    }

    /// The address of a stray pointer must not regain the allocation that it happens to lie in.
    #[inline]
    fn note_if_stray(&self, pointer: Pointer) -> Outcome {
        let is_stray = pointer.authority.allocation().is_some_and(|header| !header.holds(pointer, 0));
        // Only the headers of the process outlive the table's entries.
        if is_stray && pointer.address >> ADDRESS_BITS == 0 && self.is_in_process() {
            STRAYS.make(pointer.address).ok_or(Fault::OUT_OF_MEMORY)?.set(pointer.authority.bits());
        }
        Ok(())
    }

    fn expose_one(&self, header: &'static Header) -> Outcome {
        if header.kind() == Kind::Heap {
            let usable = USABLE.make(header.address() / size_of::<Header>()).ok_or(Fault::OUT_OF_MEMORY)?;
            usable.set(usable_size(header));
            let slack = slack(header, usable.get());
            // SAFETY: the block has that usable size, and no pointer reaches those bytes.
            unsafe { state::fill(slack.start, CANARY, slack.len) };
        }
        let (whole, written) =
            (Bytes::whole(header), if header.has(flag::READ_ONLY) { 0 } else { flag::FROM_C });
        header.set(flag::EXPOSED | flag::ESCAPED | written);
        if written != 0 {
            whole.settle();
        }
        if whole.find(state::SPECIAL).is_none() {
            // Generated code then hands it to C without a call.
            header.set(flag::PLAIN);
        }
        whole.each_pointer(|cell, held| {
            self.note_if_stray(cell.pointer_with(held))?;
            self.reached.push(held)
        })
    }

    /// Tracks a block that the C library has made or resized. It stays foreign if memory ran out.
    pub(super) fn adopt(&self, address: usize, size: usize) -> Pointer {
        let block = self
            .track_block(address, size, 0)
            .inspect(|block| block.authority.header().set_alone(flag::FROM_C));
        block.unwrap_or(Pointer { address, authority: Authority::foreign() })
    }
}
