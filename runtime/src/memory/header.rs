//! What is known of one allocation or function. Generated code and the runtime share this layout.

use core::mem::offset_of;
use core::ops::RangeInclusive;
use core::sync::atomic::{AtomicI16, AtomicPtr, AtomicU8, AtomicU32, Ordering};

use super::{Authority, Pointer};
use crate::arch;
use crate::pages::PAGE;
use crate::word::Word;

#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub(super) enum Kind {
    /// Also the kind of a header that is all zeros.
    Ended,
    None,
    Foreign,
    Function,
    Callback,
    Local,
    Heap,
    Storage,
    Lent,
}

impl Kind {
    #[inline]
    pub fn is_allocation(self) -> bool {
        matches!(self, Kind::Local | Kind::Heap | Kind::Storage | Kind::Lent)
    }
}

/// The bits of a header's flags.
pub mod flag {
    use crate::memory::Authority;

    /// C may have written its bytes.
    pub const FROM_C: u8 = 1;
    /// Its authority has [`Authority::READ_ONLY`].
    pub const READ_ONLY: u8 = (Authority::READ_ONLY << AUTHORITY_SHIFT) as u8;
    /// Its authority has [`Authority::FUNCTION`].
    pub const FUNCTION: u8 = (Authority::FUNCTION << AUTHORITY_SHIFT) as u8;
    /// Unknown C was given it: no byte of it is unset, and what it points to is exposed too.
    pub const EXPOSED: u8 = 2;
    /// A hint that all its bytes are numbers with a value. The states are true without it.
    pub const PLAIN: u8 = 4;
    /// Its address may be held where no authority is, so it is never collected.
    pub const ESCAPED: u8 = 8;
    /// It belongs to C, and other authorities may reach the same bytes.
    pub const FOREIGN: u8 = 16;
    /// The running collection reached it.
    pub const MARKED: u8 = 32;
    /// In a header that has ended: it was a heap block's.
    pub const FREED: u8 = MARKED;
    /// With one of these, a store of anything but numbers takes the cold way.
    pub const GUARDED: u8 = EXPOSED | PLAIN;

    pub(super) const AUTHORITY_SHIFT: u32 = 6;
}

/// The bounds of an allocation and the way to its planes, or the target of a function pointer.
///
/// Between its start and its end only the flags change.
#[repr(C)]
#[derive(Debug)]
pub struct Header {
    pub(super) base: Word,
    /// The sum of the base, the size and the authority. A function's size counts as -1.
    pub(super) end: Word,
    /// The state of `address` is at `state + (address & mask)`. It is a multiple of 8. For a function: the code to enter.
    pub(super) state: Word,
    /// How far past its state the authority of a stored pointer lies. For a function: the sum of its authority and the
    /// hash of its signature.
    pub(super) authorities: Word,
    /// -1, unless the allocation has no planes of its own and uses a sink.
    pub(super) mask: AtomicI16,
    kind: AtomicU8,
    flags: AtomicU8,
    /// The low half of the return address of the call that made it, or of the address of its site's record.
    pub(super) site: AtomicU32,
}

/// Stands in for the planes of memory that has none: all its bytes are numbers, and only numbers are written.
#[repr(C, align(64))]
pub(super) struct Sink<const LEN: usize>([AtomicU8; LEN]);

impl<const LEN: usize> Sink<LEN> {
    pub const fn new() -> Self {
        Sink([const { AtomicU8::new(0) }; LEN])
    }

    pub const fn middle(&self) -> *mut u8 {
        self.0.as_ptr().cast::<u8>().cast_mut().wrapping_add(Header::REACH)
    }
}

/// Keeps the bits that tell an address's alignment.
const SINK_MASK: i16 = Header::MASKED_ALIGN as i16 - 1;
/// Drops those bits, since foreign memory need not be aligned, and spreads threads over the sink.
const FOREIGN_MASK: i16 = 0x1fc0;
const SINK_MARGIN: usize = 3 * Header::REACH;

/// A sink for one thread's use, or for reading.
pub(super) type SmallSink = Sink<{ SINK_MASK as usize + SINK_MARGIN }>;

static FOREIGN_SINK: Sink<{ FOREIGN_MASK as usize + SINK_MARGIN }> = Sink::new();

/// A [`Header`] whose planes are given by address, which a constant can do only with pointers.
#[repr(C)]
pub(crate) struct ConstHeader {
    bounds: [usize; 2],
    state: AtomicPtr<u8>,
    authorities: usize,
    mask: i16,
    kind: Kind,
    flags: u8,
    site: u32,
}

const _: () =
    assert!(size_of::<ConstHeader>() == size_of::<Header>() && offset_of!(ConstHeader, mask) == Header::MASK);

impl ConstHeader {
    const fn new(kind: Kind, bounds: [usize; 2], flags: u8) -> Self {
        let state = AtomicPtr::new(FOREIGN_SINK.middle());
        ConstHeader { bounds, state, authorities: 0, mask: FOREIGN_MASK, kind, flags, site: 0 }
    }

    pub(super) const fn of_homes(capacity: usize) -> Self {
        let (state, authorities) = (AtomicPtr::new(core::ptr::without_provenance_mut(capacity)), capacity);
        ConstHeader { state, authorities, mask: -1, ..Self::new(Kind::Local, EVERYWHERE, flag::ESCAPED) }
    }

    #[inline]
    pub fn address(&'static self) -> usize {
        &raw const *self as usize
    }
}

const FOREIGN_FLAGS: u8 = flag::FOREIGN | flag::FROM_C | flag::GUARDED;
const EVERYWHERE: [usize; 2] = [PAGE, 2 * Authority::GENERATION];

pub(crate) static NONE: ConstHeader = ConstHeader::new(Kind::None, [1, 0], flag::ESCAPED | flag::GUARDED);
pub(crate) static FOREIGN: ConstHeader = ConstHeader::new(Kind::Foreign, EVERYWHERE, FOREIGN_FLAGS);

impl Header {
    /// The symbols in [`crate::OBJECT`] of the words that hold [`Authority::none`] and [`Authority::foreign`].
    pub const SYMBOLS: [&str; 2] = ["whale_none", "whale_foreign"];
    /// Where generated code finds the first address. No access starts below it, compared as signed.
    pub const BASE: usize = offset_of!(Self, base);
    /// Where it finds the limit. The sum of an access's end and its authority does not exceed it.
    pub const END: usize = offset_of!(Self, end);
    /// Where it finds the bias of the states, or a function's code.
    pub const STATE: usize = offset_of!(Self, state);
    /// Where it finds the distance to the stored authorities, or a function's key.
    pub const AUTHORITIES: usize = offset_of!(Self, authorities);
    /// Where it finds the mask of 16 bits, which it extends by its sign.
    pub const MASK: usize = offset_of!(Self, mask);
    /// Where it finds the byte that is 0 once the allocation has ended.
    pub const KIND: usize = offset_of!(Self, kind);
    /// The values of that byte for allocations whose bytes no other one has too.
    pub const DISJOINT_KINDS: RangeInclusive<u8> = Kind::Local as u8..=Kind::Heap as u8;
    /// Where it finds the 32 bits of the site.
    pub const SITE: usize = offset_of!(Self, site);
    /// Where it finds the byte of [`flag`]s.
    pub const FLAGS: usize = offset_of!(Self, flags);
    /// How far from a masked address, either way, an access to a plane may start.
    pub const REACH: usize = 512;
    /// Up to this alignment, a masked address is aligned if the access is allowed.
    pub const MASKED_ALIGN: u32 = 64;
    /// Up to this one, so is the address of its state.
    pub const STATE_ALIGN: u32 = 8;

    /// A header that was never used.
    pub(super) fn blank(at: usize) -> Self {
        Header {
            base: Word::new(0),
            end: Word::new(at + Authority::FIRST_GENERATION),
            state: Word::new(0),
            authorities: Word::new(0),
            mask: AtomicI16::new(0),
            kind: AtomicU8::new(Kind::Ended as u8),
            flags: AtomicU8::new(0),
            site: AtomicU32::new(0),
        }
    }

    #[inline]
    pub(super) fn address(&self) -> usize {
        &raw const *self as usize
    }

    #[inline]
    pub(super) fn kind(&self) -> Kind {
        // SAFETY: only kinds are stored there, and zero is one.
        unsafe { core::mem::transmute::<u8, Kind>(self.kind.load(Ordering::Acquire)) }
    }

    #[inline]
    pub(super) fn has(&self, flags: u8) -> bool {
        self.flags.load(Ordering::Relaxed) & flags != 0
    }

    /// Tells whether one of the flags is new. Threads may change different flags at once.
    #[inline]
    pub(super) fn set(&self, flags: u8) -> bool {
        self.flags.load(Ordering::Relaxed) & flags != flags
            && self.flags.fetch_or(flags, Ordering::Relaxed) & flags != flags
    }

    /// Like [`Self::set`], where no other thread may use the allocation.
    #[inline]
    pub(super) fn set_alone(&self, flags: u8) {
        self.flags.store(self.flags.load(Ordering::Relaxed) | flags, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn unset(&self, flags: u8) {
        if self.has(flags) {
            self.flags.fetch_and(!flags, Ordering::Relaxed);
        }
    }

    /// The authority without its generation.
    #[inline]
    fn name(&self) -> usize {
        self.address() + usize::from(self.flags.load(Ordering::Relaxed) >> flag::AUTHORITY_SHIFT)
    }

    /// The sum of the generation and the size.
    #[inline]
    fn extent(&self) -> usize {
        self.end.get().wrapping_sub(self.base.get()).wrapping_sub(self.name())
    }

    /// That of the live allocation, or of the next one.
    #[inline]
    pub(super) fn generation(&self) -> usize {
        Authority(self.extent().wrapping_add(1)).generation()
    }

    #[inline]
    pub(super) fn authority(&self) -> Authority {
        let is_counted = !matches!(self.kind(), Kind::None | Kind::Foreign);
        Authority(self.name() + if is_counted { self.generation() } else { 0 })
    }

    /// That of the live allocation, or of the last one.
    #[inline]
    pub(super) fn size(&self) -> usize {
        self.extent() % Authority::GENERATION
    }

    #[inline]
    pub(super) fn pointer(&self) -> Pointer {
        Pointer { address: self.base.get(), authority: self.authority() }
    }

    /// The authority of its live allocation or function, if the address lies in that or at its end.
    #[inline(always)]
    pub(super) fn authority_at(&self, address: usize) -> Option<Authority> {
        let (end, kind) = (self.end.get(), self.kind());
        let (base, name) = (self.base.get(), self.name());
        let extent = end
            .wrapping_sub(base)
            .wrapping_sub(name)
            .wrapping_add(matches!(kind, Kind::Function | Kind::Callback).into());
        let is_within = address.wrapping_sub(base) <= extent % Authority::GENERATION;
        // Another thread may be giving the header to a new allocation.
        (kind > Kind::Foreign && is_within && self.end.get() == end)
            .then(|| Authority(name + Authority(extent).generation()))
    }

    /// Whether the bytes lie in the allocation, and that is the one which the pointer has authority over.
    #[inline(always)]
    pub(super) fn holds(&self, pointer: Pointer, len: usize) -> bool {
        self.room(pointer).is_some_and(|room| len <= room)
    }

    /// The same for a length that is known to be far less than a generation.
    #[inline(always)]
    pub(super) fn holds_few(&self, pointer: Pointer, len: usize) -> bool {
        arch::is_within(
            self,
            pointer.address,
            pointer.address.wrapping_add(pointer.authority.0).wrapping_add(len),
        )
    }

    /// The bytes from a pointer to the end, if it [holds](Self::holds) the pointer at all.
    #[inline(always)]
    pub(super) fn room(&self, pointer: Pointer) -> Option<usize> {
        if (pointer.address as isize) < self.base.get() as isize {
            return None;
        }
        self.end.get().checked_sub(pointer.address + pointer.authority.0)
    }

    /// Whether the pointer is the start of its live heap block.
    #[inline(always)]
    pub(super) fn starts_block(&self, pointer: Pointer) -> bool {
        self.kind() == Kind::Heap
            && self.base.get() == pointer.address
            && pointer.address + pointer.authority.0 <= self.end.get()
    }

    /// Like [`Self::room`], for a pointer that it is known to hold.
    #[inline(always)]
    pub(super) fn size_from(&self, pointer: Pointer) -> usize {
        self.end.get().wrapping_sub(pointer.address + pointer.authority.0)
    }

    /// Where the states from this address on lie. Without planes they are a sink's, which reaches [`Self::REACH`] bytes far.
    #[inline(always)]
    pub(super) fn states_at(&self, address: usize) -> usize {
        arch::biased(self, address)
    }

    /// Starts an allocation or function, whose planes or code are in place. Lookups by address count on this order
    /// of writes.
    #[inline(always)]
    pub(super) fn open(
        &self,
        generation: usize,
        kind: Kind,
        flags: u8,
        [base, size]: [usize; 2],
        site: u32,
    ) -> Pointer {
        self.flags.store(flags, Ordering::Relaxed);
        self.site.store(site, Ordering::Relaxed);
        let authority = Authority(generation + self.address() + usize::from(flags >> flag::AUTHORITY_SHIFT));
        self.base.set(base);
        self.end.set((base + authority.0).wrapping_add(size));
        self.kind.store(kind as u8, Ordering::Release);
        Pointer { address: base, authority }
    }

    /// Makes every check fail, and tells whether a generation is left. If not, the header is never used again.
    #[inline(always)]
    pub(super) fn close(&self) -> bool {
        self.kind.store(Kind::Ended as u8, Ordering::Release);
        self.end.set(self.end.get() - Authority::GENERATION);
        self.end.get() >= Authority::LAST_BUT_ONE
    }

    /// Makes a heap block count as ended for all but its owner, or as live again.
    #[inline]
    pub(super) fn set_hidden(&self, is_hidden: bool) {
        self.kind.store(if is_hidden { Kind::Ended } else { Kind::Heap } as u8, Ordering::Release);
    }

    /// Gives it a sink instead of planes. It must be opened as [`flag::PLAIN`].
    #[inline]
    pub(super) fn use_sink(&self, sink: &SmallSink) {
        self.set_planes([sink.middle() as usize, 0], SINK_MASK);
    }

    #[inline(always)]
    pub(super) fn set_planes(&self, [state, authorities]: [usize; 2], mask: i16) {
        self.state.set(state);
        self.authorities.set(authorities);
        self.mask.store(mask, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn has_planes(&self) -> bool {
        self.mask.load(Ordering::Relaxed) == -1
    }

    /// Makes it another name for all of C's memory.
    pub(super) fn open_foreign(&self) {
        self.set_planes([FOREIGN_SINK.middle() as usize, 0], FOREIGN_MASK);
        self.flags.store(FOREIGN_FLAGS, Ordering::Relaxed);
        self.base.set(EVERYWHERE[0]);
        self.end.set(EVERYWHERE[1]);
        self.kind.store(Kind::Foreign as u8, Ordering::Release);
    }
}
