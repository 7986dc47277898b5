//! Pointers and their authority.

use super::Header;
use super::header::{FOREIGN, Kind, NONE};
use crate::arch::ADDRESS_BITS;

/// The right to use an allocation: its generation, the address of its header, and two bits.
///
/// Generations count down and lie above every address. So the sum of a stale authority and any address that is
/// not negative exceeds the end of the header's later allocations, and a bounds check is a lifetime check too.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Authority(pub(super) usize);

impl Authority {
    /// Selects the header's address.
    pub const HEADER_MASK: usize = Self::GENERATION - align_of::<Header>();
    /// Set if the allocation may not be written.
    pub const READ_ONLY: usize = 1;
    /// Set in the authority of a function.
    pub const FUNCTION: usize = 2;
    /// The distance between generations.
    pub const GENERATION: usize = 1 << ADDRESS_BITS;
    /// Below this, an authority is the last that its header gives.
    pub const LAST_BUT_ONE: usize = 4 * Self::GENERATION;
    /// Keeps authorities below 2^63, with room for the carries of adding an address and a size.
    pub(super) const FIRST_GENERATION: usize = ((1 << (63 - ADDRESS_BITS)) - 4) * Self::GENERATION;

    /// No authority, but the high word of a number that a routine gives in a pointer's place.
    pub(crate) fn high_word(bits: usize) -> Self {
        Authority(bits)
    }

    /// The authority of null and of raw pointers.
    #[inline]
    pub fn none() -> Self {
        Authority(NONE.address())
    }

    /// The authority of memory and functions that belong to C.
    #[inline]
    pub fn foreign() -> Self {
        Authority(FOREIGN.address())
    }

    /// The word that generated code holds.
    #[inline]
    pub fn bits(self) -> usize {
        self.0
    }

    /// Takes a word back from generated code.
    ///
    /// # Safety
    /// The word is an authority whose header outlives this value's use.
    #[inline]
    pub unsafe fn from_bits(bits: usize) -> Self {
        Authority(bits)
    }

    #[inline]
    pub(super) fn is_function(self) -> bool {
        self.0 & Self::FUNCTION != 0
    }

    #[inline]
    pub(super) fn is_read_only(self) -> bool {
        self.0 & Self::READ_ONLY != 0
    }

    #[inline]
    pub(super) fn header(self) -> &'static Header {
        // SAFETY: a header is freed only with all the memory and code that can hold its authority.
        unsafe { &*((self.0 & Self::HEADER_MASK) as *const Header) }
    }

    #[inline]
    pub(super) fn generation(self) -> usize {
        self.0 & !(Self::GENERATION - 1)
    }

    /// The header, unless its allocation or function has ended.
    #[inline]
    pub(super) fn current(self) -> Option<&'static Header> {
        Some(self.header()).filter(|header| header.kind() != Kind::Ended && header.authority() == self)
    }

    pub(crate) fn has_ended(self) -> bool {
        self.current().is_none()
    }

    /// The header of a live allocation of ours.
    #[inline]
    pub(super) fn allocation(self) -> Option<&'static Header> {
        self.current().filter(|header| header.kind().is_allocation())
    }
}

/// A data or function pointer. Its address may lie anywhere.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// What C sees.
    pub address: usize,
    /// What may be done through it.
    pub authority: Authority,
}

impl Pointer {
    /// The null pointer.
    #[inline]
    pub fn null() -> Self {
        Pointer { address: 0, authority: Authority::none() }
    }

    #[inline]
    pub(crate) fn at(self, address: usize) -> Self {
        Pointer { address, ..self }
    }

    /// Whether it lies outside its live allocation. The bounds fail too once another thread has freed that, so the
    /// lifetime is asked after them.
    #[inline]
    pub(super) fn is_stray(self) -> bool {
        !self.authority.header().holds(self, 0) && self.authority.allocation().is_some()
    }

    /// The same pointer, moved by an offset that wraps.
    #[inline]
    pub fn plus(self, offset: usize) -> Self {
        self.at(self.address.wrapping_add(offset))
    }
}
