//! The checks of loads, stores, offsets and comparisons.

use super::cells::load_word;
use super::descriptor::flag;
use super::state::{Bytes, word_of};
use super::{Authority, Descriptor, Pointer};
use crate::Context;
use crate::trap::{Cause, Fault, Outcome};

/// One step of a `gep`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct OffsetTerm {
    /// The low and high word of the index, extended as its type says.
    pub index: [u64; 2],
    /// Whether the index is signed.
    pub signed: u64,
    /// The bytes for each step.
    pub stride: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    Read,
    Write,
}

impl Pointer {
    /// The bytes from here to the end of the allocation; `None` if the memory is C's.
    #[inline]
    pub(crate) fn extent(self, writes: bool) -> Outcome<Option<usize>> {
        let intent = if writes { Intent::Write } else { Intent::Read };
        Ok(self.check(0, 1, intent)?.map(|allocation| allocation.end() - self.address))
    }

    #[inline]
    pub(crate) fn check_set(self, len: usize) -> Outcome {
        match self.check(len, 1, Intent::Read)? {
            Some(found) if found.data_end(self.span(len)) != self.address + len => {
                found.check_initialized(self.span(len))
            }
            _ => Ok(()),
        }
    }

    /// The allocation that may be accessed; `None` if the memory is C's.
    #[inline]
    pub(super) fn check(
        self,
        len: usize,
        align: usize,
        intent: Intent,
    ) -> Outcome<Option<&'static Descriptor>> {
        let allocation = self.live()?;
        if allocation.is_foreign() {
            return Ok(None);
        }
        if len > allocation.end() - self.address && !allocation.grew_to(self.address.saturating_add(len)) {
            return Err(Fault::at(Cause::OutOfBounds, self));
        }
        if intent == Intent::Write && allocation.has(flag::READ_ONLY) {
            return Err(Fault::at(Cause::PermissionDenied, self));
        }
        if self.address & (align - 1) != 0 {
            return Err(Fault::at(Cause::Misaligned, self).with(align as u64));
        }
        Ok(Some(allocation))
    }

    pub(super) fn span(self, len: usize) -> Bytes {
        self.address..self.address + len
    }

    /// Checks a `gep`. Overflow is judged as if the allocation lay at 2^47, so that no address matters.
    pub(crate) fn check_offset(self, terms: &[OffsetTerm], is_c: bool) -> Outcome {
        const NOMINAL_BASE: i128 = 1 << 47;
        if is_c && self.address == 0 && terms.iter().all(|term| term.index == [0; 2] || term.stride == 0) {
            return Ok(());
        }
        let allocation = self.live()?;
        if allocation.is_foreign() {
            return Ok(());
        }
        let mut offset = (self.address - allocation.base.get()) as i128;
        for term in terms.iter().filter(|term| term.stride != 0) {
            let index = (u128::from(term.index[1]) << 64 | u128::from(term.index[0])) as i128;
            let moved = index
                .checked_mul(term.stride.into())
                .and_then(|step| step.checked_add(offset + NOMINAL_BASE));
            let fits = |address: &i128| u64::try_from(*address).is_ok() && (term.signed != 0 || index >= 0);
            offset = moved.filter(fits).ok_or(Fault::new(Cause::AddressOverflow))? - NOMINAL_BASE;
        }
        let target = allocation.base.get().wrapping_add(offset as usize);
        match usize::try_from(offset) {
            Ok(offset) if offset <= allocation.size.get() || allocation.grew_to(target) => Ok(()),
            _ => Err(Fault::at(Cause::OutOfBounds, self.at(target))),
        }
    }

    /// Checks a comparison, after which the addresses decide it. An equality of pointers into different
    /// allocations must also compare their authority.
    pub(crate) fn check_comparison(self, right: Pointer, ordered: bool, is_c: bool) -> Outcome {
        if !ordered || is_c && self.address | right.address == 0 {
            return [self, right]
                .iter()
                .filter(|side| side.address != 0)
                .try_for_each(|side| side.live().map(drop));
        }
        let (first, second) = (self.live()?, right.live()?);
        if self.authority == right.authority || first.is_foreign() || second.is_foreign() {
            return Ok(());
        }
        Err(Fault::new(Cause::DifferentAllocations))
    }
}

impl Descriptor {
    #[inline]
    pub(super) fn check_initialized(&self, bytes: Bytes) -> Outcome {
        self.first_unset(bytes).map_or(Ok(()), |unset| {
            Err(Fault::at(Cause::Uninitialized, self.pointer().at(unset))
                .with((unset - self.base.get()) as u64))
        })
    }
}

impl Context {
    pub(crate) fn read(&self, from: Pointer, size: usize, align: usize) -> Outcome {
        let Some(allocation) = from.check(size, align, Intent::Read)? else { return Ok(()) };
        allocation.advance_prefix();
        if allocation.data_end(from.span(size)) == from.address + size {
            return Ok(());
        }
        allocation.check_initialized(from.span(size))?;
        // C may turn these bytes back into a pointer.
        from.span(size)
            .filter_map(|at| allocation.fragment_at(at))
            .try_for_each(|part| self.reveal(part.of.authority))
    }

    pub(crate) fn write(&self, to: Pointer, size: usize, align: usize, is_c: bool) -> Outcome {
        let Some(allocation) = to.check(size, align, Intent::Write)? else { return Ok(()) };
        allocation.advance_prefix();
        // C's unions cut pointers all the time, and can regain one that is put together again.
        if is_c && to.address % 8 >= Pointer::ADDRESS_BYTES {
            allocation.pointer_in(word_of(to.address)).map_or(Ok(()), |cut| self.reveal(cut.authority))?;
        }
        allocation.set_data(to.span(size), !is_c)
    }

    pub(crate) fn read_pointer(&self, from: Pointer, align: usize, is_c: bool) -> Outcome<Authority> {
        let Some(allocation) = from.check(8, align, Intent::Read)? else {
            return self.find(load_word(from.address), Authority::foreign());
        };
        allocation.check_initialized(from.span(8))?;
        match allocation.authority_at(from.address) {
            Some(authority) => Ok(authority),
            None if allocation.has(flag::FROM_C) => self.find(load_word(from.address), Authority::foreign()),
            None if is_c => self.find(load_word(from.address), Authority::none()),
            None => Ok(Authority::none()),
        }
    }

    pub(crate) fn write_pointer(&self, to: Pointer, value: Pointer, align: usize) -> Outcome {
        match to.check(8, align, Intent::Write)? {
            Some(allocation) => self.put_pointer(allocation, to.address, value),
            None => self.expose(value, false),
        }
    }

    pub(super) fn put_pointer(&self, allocation: &Descriptor, address: usize, value: Pointer) -> Outcome {
        if allocation.has(flag::EXPOSED) {
            self.postpone(value.authority)?;
        } else if allocation.has(flag::RECORDED) {
            self.may_reveal(value.authority)?;
        }
        allocation.put_pointer(address, value)
    }

    /// Gives authority to a pointer in the initial value of a storage item, which may be read-only.
    pub(crate) fn initialize_pointer(&self, cell: Pointer, value: Pointer) -> Outcome {
        self.put_pointer(cell.live()?, cell.address, value)
    }

    pub(crate) fn uninit(&self, at: Pointer, size: usize, align: usize) -> Outcome {
        match at.check(size, align, Intent::Write)? {
            Some(allocation) if size != 0 => self.forget(allocation, at.span(size)),
            _ => Ok(()),
        }
    }

    pub(super) fn forget(&self, allocation: &Descriptor, bytes: Bytes) -> Outcome {
        self.withdraw(allocation)?;
        allocation.set_unset(bytes)
    }

    pub(crate) fn settle(&self, at: Pointer, size: usize, align: usize) -> Outcome {
        let Some(allocation) = at.check(size, align, Intent::Write)? else { return Ok(()) };
        while let Some(unset) = allocation.first_unset(at.span(size)) {
            allocation.set_data(unset..unset + 1, true)?;
            // SAFETY: the byte was checked for writing.
            unsafe { (unset as *mut u8).write(0) };
        }
        Ok(())
    }
}
