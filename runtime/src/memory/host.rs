//! What a host in Rust does with tracked memory: lending its own, and owning a program's.

use super::descriptor::{Kind, flag};
use super::{Authority, Descriptor, Pointer};
use crate::Context;
use crate::trap::Cause;

impl Descriptor {
    /// Zeroes the bytes of a loan that have no value: a copy may have filled them with what the heap held before.
    #[cold]
    pub(super) fn clear_unset(&self) {
        let mut next = self.base.get();
        while let Some(unset) = self.first_unset(next..self.end()) {
            // SAFETY: only a write takes a value away, so the loan is writable; it has not ended yet.
            unsafe { (unset as *mut u8).write(0) };
            next = unset + 1;
        }
    }
}

impl Context {
    /// Lends initialised bytes until the frame is left. `None` if memory ran out.
    ///
    /// # Safety
    /// Until then the bytes stay readable, and writable if so stated, and nothing else writes to them.
    #[inline]
    pub unsafe fn lend(&self, address: usize, len: usize, writable: bool) -> Option<Pointer> {
        let loan = self.descriptor(0).ok()?;
        loan.open(
            Kind::Lent,
            if writable { 0 } else { flag::READ_ONLY },
            address,
            len,
            len,
            self.arena.ones.address(),
        );
        loan.site.set(0);
        self.locals.push(Some(loan)).inspect_err(|_| self.end(loan)).ok()?;
        Some(loan.pointer())
    }

    /// Tracks initialised bytes that last as long as the process.
    pub(crate) fn track(&self, address: usize, len: usize) -> Option<Pointer> {
        let item = self.descriptor(0).ok()?;
        item.open(Kind::Storage, 0, address, len, len, self.arena.ones.address());
        item.site.set(0);
        Some(item.pointer())
    }

    /// The authority of a storage item or function that [`Self::install`] is yet to describe. `None` if
    /// memory ran out.
    pub fn reserve_static(&self, is_function: bool) -> Option<Authority> {
        let authority = self.descriptor(0).ok()?.authority();
        authority.descriptor().flags.set(0);
        Some(if is_function { authority.of_function() } else { authority })
    }

    /// Takes back what C and casts learnt of a storage item or function, before it is installed anew.
    pub fn conceal_static(&self, authority: Authority) {
        if authority.descriptor().has(flag::INDEXED) {
            self.unindex(authority.descriptor());
        }
    }

    /// Ends a storage item or function for all its pointers.
    ///
    /// # Safety
    /// The authority came from [`Self::reserve_static`] in this domain, and was not ended before.
    pub unsafe fn end_static(&self, authority: Authority) {
        self.end(authority.descriptor());
    }

    /// Checks that the host may read `len` bytes.
    pub fn check_host_read(&self, from: Pointer, len: usize) -> Result<(), Cause> {
        self.read(from, len, 1).map_err(|fault| fault.cause)
    }

    /// Checks and records that the host writes `len` bytes.
    pub fn check_host_write(&self, to: Pointer, len: usize) -> Result<(), Cause> {
        if len == 0 { Ok(()) } else { self.write(to, len, 1, false).map_err(|fault| fault.cause) }
    }

    /// Keeps an allocation from being collected, since the host holds a pointer to it.
    pub fn pin(&self, authority: Authority) {
        if let Some(block) = authority.allocation().filter(|found| found.kind.get() == Kind::Heap) {
            block.set(flag::PINNED);
        }
    }

    /// The bytes that the heap may still take.
    #[inline]
    pub fn heap_budget(&self) -> isize {
        self.heap_budget.get()
    }

    /// The heap blocks made in this context, less those freed in it.
    #[inline]
    pub fn heap_blocks(&self) -> isize {
        self.heap_blocks.get()
    }
}
