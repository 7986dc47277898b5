//! Pointers and their authority.

use super::Descriptor;
use super::descriptor::{FOREIGN, Kind, NONE};
use crate::trap::{Cause, Fault, Outcome};

/// The right to use an allocation: its generation, the address of its descriptor, and a tag.
///
/// Generations count down and lie above every address. So the sum of a stale authority and any address
/// exceeds each limit of the descriptor's later allocations, and a bounds check is a lifetime check too.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Authority(usize);

impl Authority {
    /// Selects the descriptor's address.
    pub const DESCRIPTOR_MASK: usize = (1 << Self::GENERATION_SHIFT) - 16;
    /// The low two bits of every authority, which tell it from the other contents of a shadow.
    pub const TAG: usize = 1;
    /// Also set in the authority of a function.
    pub const FUNCTION: usize = 4;
    pub(super) const GENERATION_SHIFT: u32 = 47;
    /// Leaves room for the carries of adding addresses and offsets.
    pub(super) const FIRST_GENERATION: u32 = (1 << 17) - 8;

    /// The authority of null and of raw pointers.
    #[inline]
    pub fn none() -> Self {
        NONE.0.authority()
    }

    /// The authority of memory and functions that belong to C.
    #[inline]
    pub fn foreign() -> Self {
        FOREIGN.0.authority()
    }

    /// The word that generated code holds.
    #[inline]
    pub fn bits(self) -> usize {
        self.0
    }

    /// Takes a word back from generated code.
    ///
    /// # Safety
    /// The word is an authority whose descriptor outlives this value's use.
    #[inline]
    pub unsafe fn from_bits(bits: usize) -> Self {
        Authority(bits)
    }

    #[inline]
    pub(super) fn new(descriptor: &Descriptor, generation: u32) -> Self {
        Authority(
            (generation as usize) << Self::GENERATION_SHIFT | &raw const *descriptor as usize | Self::TAG,
        )
    }

    pub(super) fn of_function(self) -> Self {
        Authority(self.0 | Self::FUNCTION)
    }

    pub(super) fn is_function(self) -> bool {
        self.0 & Self::FUNCTION != 0
    }

    #[inline]
    pub(super) fn descriptor(self) -> &'static Descriptor {
        // SAFETY: a descriptor is freed only with all the memory and code that can hold its authority.
        unsafe { &*((self.0 & Self::DESCRIPTOR_MASK) as *const Descriptor) }
    }

    #[inline]
    fn generation(self) -> u32 {
        (self.0 >> Self::GENERATION_SHIFT) as u32
    }

    /// The descriptor, unless its allocation or function has ended.
    #[inline]
    pub(super) fn current(self) -> Option<&'static Descriptor> {
        let descriptor = self.descriptor();
        (descriptor.generation.get() == self.generation() && descriptor.kind.get() != Kind::Ended)
            .then_some(descriptor)
    }

    /// The descriptor of a live allocation of ours.
    pub(super) fn allocation(self) -> Option<&'static Descriptor> {
        self.current().filter(|descriptor| descriptor.kind.get().is_allocation())
    }

    /// The descriptor, if it still tells of this allocation, live or ended.
    pub(crate) fn remembered(self) -> Option<&'static Descriptor> {
        let descriptor = self.descriptor();
        let just_ended =
            descriptor.kind.get() == Kind::Ended && descriptor.generation.get() + 1 == self.generation();
        self.allocation().or((just_ended && !self.is_function()).then_some(descriptor))
    }
}

/// A data or function pointer. With a live authority, the address lies in the allocation or at its end.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// What C sees.
    pub address: usize,
    /// What may be done through it.
    pub authority: Authority,
}

impl Pointer {
    /// The bytes above these are zero in every address, so C can overwrite and restore them without a read.
    pub const ADDRESS_BYTES: usize = 6;

    /// The null pointer.
    pub fn null() -> Self {
        Pointer { address: 0, authority: Authority::none() }
    }

    pub(super) fn at(self, address: usize) -> Self {
        Pointer { address, ..self }
    }

    /// The descriptor of a pointer that is not null, raw or ended.
    #[inline]
    pub(super) fn live(self) -> Outcome<&'static Descriptor> {
        match self.authority.current() {
            _ if self.address == 0 => Err(Fault::new(Cause::NullPointer)),
            _ if self.authority.is_function() => Err(Fault::new(Cause::RawPointer)),
            Some(descriptor) if descriptor.kind.get() == Kind::None => Err(Fault::new(Cause::RawPointer)),
            Some(descriptor) => Ok(descriptor),
            None => Err(Fault::at(Cause::LifetimeEnded, self)),
        }
    }
}
