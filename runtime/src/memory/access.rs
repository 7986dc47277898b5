//! The checks of loads, stores, offsets and comparisons.

use super::atomic::Hint;
use super::header::{Kind, flag};
use super::pool::Class;
use super::state::{self, Bytes, UNSET, each};
use super::{Authority, Header, Pointer};
use crate::Context;
use crate::trap::{Cause, Fault, Outcome};

/// A load or store of a scalar. Generated code hands it to a routine as one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// What is done.
    pub kind: AccessKind,
    /// In bytes.
    pub size: u8,
    /// What the address must be a multiple of.
    pub align: u32,
    /// Whether the module has the C extension.
    pub is_c: bool,
}

/// What an [`Access`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    /// Loads a number.
    Read(OnUnset),
    /// Stores a number.
    Write,
    /// Gives the bytes without a value the value zero.
    Settle,
    /// Loads a pointer.
    ReadPointer(OnUnset),
    /// Stores a pointer.
    WritePointer,
}

/// What a load makes of bytes without a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OnUnset {
    /// It traps.
    Trap,
    /// They read as zeros.
    Zero,
    /// It tells which they are, so that they can be stored as such.
    Keep,
}

/// Whether bytes are about to be read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intent {
    /// They are only read.
    Read,
    /// They may be written.
    Write,
}

impl AccessKind {
    const ALL: [AccessKind; 9] = {
        use {AccessKind::*, OnUnset::*};
        [
            Read(Trap),
            Read(Zero),
            Read(Keep),
            Write,
            Settle,
            ReadPointer(Trap),
            ReadPointer(Zero),
            ReadPointer(Keep),
            WritePointer,
        ]
    };

    /// Whether it reads or writes.
    pub fn intent(self) -> Intent {
        match self {
            AccessKind::Read(_) | AccessKind::ReadPointer(_) => Intent::Read,
            AccessKind::Write | AccessKind::Settle | AccessKind::WritePointer => Intent::Write,
        }
    }

    /// What it makes of unset bytes, if it is a load.
    pub fn on_unset(self) -> Option<OnUnset> {
        match self {
            AccessKind::Read(on_unset) | AccessKind::ReadPointer(on_unset) => Some(on_unset),
            AccessKind::Write | AccessKind::Settle | AccessKind::WritePointer => None,
        }
    }

    /// Whether it loads or stores a pointer.
    pub fn is_pointer(self) -> bool {
        matches!(self, AccessKind::ReadPointer(_) | AccessKind::WritePointer)
    }
}

impl Access {
    /// The word that stands for it.
    pub fn encode(self) -> u32 {
        let kind = AccessKind::ALL.iter().position(|&kind| kind == self.kind).unwrap_or(0);
        u32::from_le_bytes([kind as u8, self.size, self.align.ilog2() as u8, self.is_c.into()])
    }

    #[inline]
    pub(crate) fn decode(word: u32) -> Self {
        let [kind, size, align, is_c] = word.to_le_bytes();
        let kind = AccessKind::ALL[usize::from(kind) % AccessKind::ALL.len()];
        Access { kind, size, align: 1 << (align % 32), is_c: is_c != 0 }
    }
}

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

impl Pointer {
    /// The header of a pointer that is not null, raw or ended.
    #[inline]
    pub(super) fn live(self) -> Outcome<&'static Header> {
        let is_raw = self.authority.is_function() || self.authority == Authority::none();
        match self.authority.current() {
            _ if self.address == 0 => Err(Fault::new(Cause::NullPointer)),
            _ if is_raw => Err(Fault::new(Cause::RawPointer).with(self.address as u64)),
            Some(header) => Ok(header),
            None => Err(Fault::at(Cause::LifetimeEnded, self)),
        }
    }

    /// The bytes that may be accessed.
    #[inline(always)]
    pub(super) fn check(self, len: usize, align: usize, intent: Intent) -> Outcome<Bytes> {
        let header = self.authority.header();
        let is_denied = intent == Intent::Write && self.authority.is_read_only();
        if !header.holds(self, len) || is_denied || self.address & (align - 1) != 0 {
            self.explain(len, align, is_denied)?;
        }
        Ok(Bytes { header, start: self.address, len })
    }

    #[cold]
    fn explain(self, len: usize, align: usize, is_denied: bool) -> Outcome {
        let header = self.live()?;
        if !header.holds(self, len) {
            Err(Fault::at(Cause::OutOfBounds, self))
        } else if is_denied {
            Err(Fault::at(Cause::PermissionDenied, self))
        } else if header.kind() == Kind::Foreign && align <= Header::MASKED_ALIGN as usize {
            Ok(())
        } else {
            Err(Fault::at(Cause::Misaligned, self).with(align as u64))
        }
    }

    /// How many bytes lie between it and the end of its allocation; `None` if that is C's.
    #[inline]
    pub(crate) fn extent(self, intent: Intent) -> Outcome<Option<usize>> {
        let header = self.check(0, 1, intent)?.header;
        Ok((!header.has(flag::FOREIGN)).then(|| header.size_from(self)))
    }

    /// How many bytes may be read, and [where their states lie](Header::states_at); `None` if not even one.
    #[inline(always)]
    pub(crate) fn readable(self) -> Option<(usize, usize)> {
        let states = self.states_of_few(1)?;
        Some((self.authority.header().size_from(self), states))
    }

    /// Where the states of so many bytes lie, if those are in bounds. They are far fewer than a generation.
    #[inline(always)]
    pub(crate) fn states_of_few(self, len: usize) -> Option<usize> {
        let header = self.authority.header();
        if header.holds_few(self, len) { Some(header.states_at(self.address)) } else { None }
    }

    /// Checks all of an access that is not its effect.
    #[inline]
    pub(super) fn check_access(self, access: Access) -> Outcome<Bytes> {
        let bytes = self.check(access.size.into(), access.align as usize, access.kind.intent())?;
        if access.kind.on_unset() == Some(OnUnset::Trap) {
            bytes.check_set()?;
        }
        Ok(bytes)
    }

    /// Why generated code refused an access.
    pub(crate) fn refusal(self, access: Access) -> Fault {
        // Only a race can have made it right since.
        self.check_access(access).err().unwrap_or(Fault::at(Cause::LifetimeEnded, self))
    }

    /// Checks a `gep`. Overflow is judged as if the allocation lay at 2^47, so that no address matters.
    pub(crate) fn check_offset(self, terms: &[OffsetTerm], is_c: bool) -> Outcome {
        const NOMINAL_BASE: i128 = 1 << 47;
        if is_c && self.address == 0 && terms.iter().all(|term| term.index == [0; 2] || term.stride == 0) {
            return Ok(());
        }
        let allocation = self.live()?;
        if allocation.kind() == Kind::Foreign {
            return Ok(());
        }
        let mut offset = i128::from(self.address.wrapping_sub(allocation.base.get()) as i64);
        for term in terms.iter().filter(|term| term.stride != 0) {
            let index = (u128::from(term.index[1]) << 64 | u128::from(term.index[0])) as i128;
            let moved = index
                .checked_mul(term.stride.into())
                .and_then(|step| step.checked_add(offset + NOMINAL_BASE));
            let fits = |address: &i128| u64::try_from(*address).is_ok() && (term.signed != 0 || index >= 0);
            offset = moved.filter(fits).ok_or(Fault::new(Cause::AddressOverflow))? - NOMINAL_BASE;
        }
        match usize::try_from(offset) {
            Ok(offset) if offset <= allocation.size() => Ok(()),
            _ => Err(Fault::at(
                Cause::OutOfBounds,
                self.at(allocation.base.get().wrapping_add(offset as usize)),
            )),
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
        let sides = [self.live()?, right.live()?];
        if self.authority == right.authority || sides.iter().any(|side| side.kind() == Kind::Foreign) {
            return Ok(());
        }
        Err(Fault::new(Cause::DifferentAllocations))
    }

    /// Checks a load of numbers.
    #[inline(always)]
    pub fn check_read(self, len: usize) -> Result<(), Fault> {
        self.check(len, 1, Intent::Read)?.check_set()
    }

    /// Checks and records a store of numbers.
    #[inline]
    pub fn check_write(self, len: usize) -> Result<(), Fault> {
        self.check(len, 1, Intent::Write).map(Bytes::set_numbers)
    }

    pub(crate) fn uninit(self, size: usize, align: usize) -> Outcome {
        let bytes = self.check(size, align, Intent::Write)?;
        // SAFETY: the bytes were checked.
        unsafe { state::fill(bytes.start, 0, size) };
        bytes.set_unset();
        Ok(())
    }

    pub(crate) fn settle(self, size: usize, align: usize) -> Outcome {
        self.check(size, align, Intent::Write).map(Bytes::settle)
    }

    /// After the store of a scalar of that size: takes the value from the bytes that have [`UNSET`] in `states`.
    pub(crate) fn unset_stored(self, size: usize, states: u64) -> Outcome {
        let bytes = self.check(size, 1, Intent::Write)?;
        bytes.set_numbers();
        (0..size)
            .filter(|at| states >> (8 * at) & u64::from(UNSET) != 0)
            .for_each(|at| bytes.part(at, 1).set_unset());
        Ok(())
    }
}

impl Bytes {
    #[inline(always)]
    pub fn check_set(self) -> Outcome {
        if self.header.has(flag::PLAIN) {
            return Ok(());
        }
        let any = self.any();
        if any == 0 {
            self.note_plain(Class::LARGEST);
        }
        if any & UNSET == 0 { Ok(()) } else { self.first_unset() }
    }

    #[cold]
    fn first_unset(self) -> Outcome {
        self.find(UNSET).map_or(Ok(()), |offset| {
            let (allocation, unset) = (self.header.pointer(), self.start + offset);
            Err(Fault::at(Cause::Uninitialized, allocation.at(unset))
                .with((unset - allocation.address) as u64))
        })
    }
}

impl Context {
    /// Loads a pointer, and gives the states of its unset bytes too.
    #[inline(always)]
    pub(crate) fn load_pointer(&self, from: Pointer, access: Access) -> Outcome<(Pointer, u64)> {
        let bytes = from.check_access(access)?;
        // SAFETY: the bytes were checked.
        let address = unsafe { state::load(bytes.start) } as usize;
        let is_kept = access.kind.on_unset() == Some(OnUnset::Keep);
        let unset = if is_kept { bytes.state_word() & each(UNSET) } else { 0 };
        let authority =
            if unset == 0 { self.stored_authority(bytes, address, access.is_c) } else { Authority::none() };
        Ok((Pointer { address, authority }, unset))
    }

    /// The authority of eight bytes that hold this address.
    #[inline]
    pub(super) fn stored_authority(&self, bytes: Bytes, address: usize, is_c: bool) -> Authority {
        bytes.authority_of(address).unwrap_or_else(|| match Hint::of(bytes) {
            hint if hint.is_loose() => self.follow(hint, address),
            _ => self.recover(address, bytes.may_be_from_c(), is_c),
        })
    }

    #[inline]
    pub(crate) fn store_pointer(&self, to: Pointer, value: Pointer, align: usize) -> Outcome {
        self.put_pointer(to.check(8, align, Intent::Write)?, value)?;
        // SAFETY: the bytes were checked.
        unsafe { state::store(to.address, value.address as u64) };
        Ok(())
    }

    /// Records that eight bytes hold a pointer.
    #[inline]
    pub(super) fn put_pointer(&self, bytes: Bytes, value: Pointer) -> Outcome {
        if bytes.header.has(flag::EXPOSED) {
            self.expose_reachable(value)?;
        }
        bytes.put_authority(value)
    }
}
