//! Finding the authority of an address, from an integer or from C.

use super::guess::{self, Fate};
use super::header::{Kind, flag};
use super::{Authority, Header, Pointer};
use crate::Context;
use crate::arch::ADDRESS_BITS;
use crate::pages::PAGE;
use crate::sparse::Sparse;
use crate::trap::{Fault, Outcome};
use crate::word::Word;

/// By address: the authority of a pointer that C or another thread was given while it lay outside its allocation.
static STRAYS: Sparse<Word> = Sparse::new();

/// The authority that is noted for a stray pointer to this address, while its allocation lives.
#[inline]
pub(super) fn stray_at(address: usize) -> Option<Authority> {
    let noted = STRAYS.get(address).map(Word::get).filter(|&bits| bits != 0);
    noted.map(Authority).filter(|stray| stray.current().is_some())
}

impl Context {
    /// The live allocation or function of ours at an address.
    #[inline]
    pub(super) fn find(&self, address: usize) -> Option<Authority> {
        let found = self
            .index()
            .and_then(|index| index.find(address))
            .inspect(|&found| self.remember(address, found))
            .or_else(|| self.root().locals.loan_at(address));
        // SAFETY: `serve` was promised so.
        found.or_else(|| unsafe { self.constants.get()?.as_ref() }.at(address))
    }

    /// The authority, start and size of the allocation of ours at an address.
    pub(crate) fn extent_at(&self, address: usize) -> Option<(Authority, usize, usize)> {
        self.find(address)?.allocation().map(|header| (header.authority(), header.base.get(), header.size()))
    }

    /// The authority of an integer that is cast to a pointer.
    #[inline]
    pub(crate) fn regain(&self, address: usize) -> Authority {
        if address < PAGE {
            return Authority::none();
        }
        self.find(address).unwrap_or_else(|| {
            let is_foreign = self.index().is_some_and(|index| index.may_be_foreign(address));
            if is_foreign { self.remember_foreign(address) } else { Authority::none() }
        })
    }

    /// The authority of an address that came from C.
    #[inline]
    pub(crate) fn authority_from_c(&self, address: usize) -> Authority {
        if address < PAGE {
            return Authority::none();
        }
        let is_meant =
            |found: &Authority| stray_at(address).is_none() && self.survives_c(found.header(), address);
        self.find(address).filter(is_meant).unwrap_or_else(|| {
            self.index().inspect(|index| index.note_foreign(address));
            self.remember_foreign(address)
        })
    }

    /// Whether an allocation is still what C means by this address. Ends or grows it to follow what C did.
    fn survives_c(&self, block: &'static Header, address: usize) -> bool {
        let fate = guess::fate(block, address);
        match fate {
            Fate::Unchanged => {}
            Fate::Freed => self.end_block(block.pointer(), false),
            Fate::Grown(added) => {
                added.set_state(0);
                self.heap_usage().add(-1, block.size());
                block.end.set(added.start + added.len + block.authority().bits());
                self.heap_usage().add(1, block.size());
            }
        }
        !matches!(fate, Fate::Freed)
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
                self.index().inspect(|index| index.note_integer(pointer.address));
                self.remember_foreign(pointer.address);
            }
            Some(header) => _ = header.set(flag::ESCAPED),
            None => {}
        }
    }

    /// Notes what `mmap` has given, which may be its sign of failure.
    pub(crate) fn note_mapping(&self, mapping: Pointer, len: usize) {
        if mapping.authority == Authority::foreign() && mapping.address >> ADDRESS_BITS == 0 {
            self.index().inspect(|index| index.note_mapping(mapping.address, len));
        }
    }

    /// The address of a stray pointer must not regain the allocation that it happens to lie in.
    #[inline]
    pub(super) fn note_if_stray(&self, pointer: Pointer) -> Outcome {
        // Only the headers of the process outlive the table's entries.
        if pointer.is_stray() && pointer.address >> ADDRESS_BITS == 0 && self.is_in_process() {
            STRAYS.make(pointer.address).ok_or(Fault::OUT_OF_MEMORY)?.set(pointer.authority.bits());
        }
        Ok(())
    }
}
