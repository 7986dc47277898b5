//! The state of bytes: one byte of it for each byte of an allocation.
//!
//! A number's state is 0, so zeroed pages describe zeroed memory. The content of an unset byte is zero.

use core::mem::MaybeUninit;
use core::ptr;

use super::header::flag;
use super::pool::Class;
use super::{Header, Pointer};
use crate::arch::{CHUNK, Chunk};

/// The byte has no value.
pub const UNSET: u8 = 0x80;
/// The byte belongs to a pointer that was stored in this aligned word, and holds a part of that pointer's [`seal`].
pub const POINTER: u8 = 0x40;
/// The byte belongs to a pointer that was cut or is not aligned: see `pieces.rs`.
pub const PIECE: u8 = 0x20;
/// The byte may have been written by C, so an address in it may be foreign. It means nothing in a pointer's bytes.
pub const FROM_C: u8 = flag::FROM_C;
/// A byte with none of these is a number with a value.
pub const SPECIAL: u8 = UNSET | POINTER | PIECE;

/// A state in each byte of a word.
pub const fn each(state: u8) -> u64 {
    state as u64 * 0x0101_0101_0101_0101
}

/// What [`seal`] multiplies by.
pub const SEAL_FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;
/// The bits of the product that it keeps.
pub const SEAL_BITS: u64 = each(!(SPECIAL | FROM_C));
/// The bits that it sets. Alone, they are the state of a pointer in registers.
pub const SEAL_TAG: u64 = each(POINTER | FROM_C);

/// The state of a stored pointer. It depends on both words, so a load notices if C has overwritten the address,
/// or if another thread has stored only one of the two so far.
#[inline]
pub fn seal(pointer: Pointer) -> u64 {
    (pointer.address.wrapping_add(pointer.authority.bits()) as u64).wrapping_mul(SEAL_FACTOR) & SEAL_BITS
        | SEAL_TAG
}

/// # Safety
/// Eight bytes are readable there.
#[inline(always)]
pub(super) unsafe fn load(address: usize) -> u64 {
    // SAFETY: as promised by the caller.
    unsafe { (address as *const u64).read_unaligned() }
}

/// # Safety
/// Eight bytes are writable there.
#[inline(always)]
pub(super) unsafe fn store(address: usize, word: u64) {
    // SAFETY: as promised by the caller.
    unsafe { (address as *mut u64).write_unaligned(word) }
}

/// The first and the last `T` of some bytes, which may be anything. Up to twice its size, they need no loop.
#[derive(Clone, Copy)]
pub(super) struct Ends<T: Copy>(MaybeUninit<T>, MaybeUninit<T>);

impl<T: Copy> Ends<T> {
    /// # Safety
    /// The bytes are readable, and no fewer than those of a `T`.
    #[inline(always)]
    pub unsafe fn read(start: usize, len: usize) -> Self {
        let last = start + len - size_of::<T>();
        // SAFETY: each end lies within the bytes.
        unsafe { Ends(ptr::read_unaligned(start as *const _), ptr::read_unaligned(last as *const _)) }
    }

    /// # Safety
    /// The bytes are writable, and no fewer than those of a `T`.
    #[inline(always)]
    pub unsafe fn write(self, start: usize, len: usize) {
        // SAFETY: each end lies within the bytes.
        unsafe {
            ptr::write_unaligned(start as *mut _, self.0);
            ptr::write_unaligned((start + len - size_of::<T>()) as *mut _, self.1);
        }
    }

    /// # Safety
    /// As for [`Self::write`].
    #[inline(always)]
    pub unsafe fn fill(start: usize, byte: u8, len: usize) {
        // SAFETY: each end lies within the bytes.
        unsafe {
            ptr::write_bytes(start as *mut u8, byte, size_of::<T>());
            ptr::write_bytes((start + len - size_of::<T>()) as *mut u8, byte, size_of::<T>());
        }
    }

    /// # Safety
    /// Both are valid values of `T`.
    #[inline(always)]
    pub unsafe fn are_zeros(self) -> bool
    where
        T: Default + PartialEq,
    {
        // SAFETY: as promised by the caller.
        unsafe { self.0.assume_init() == T::default() && self.1.assume_init() == T::default() }
    }
}

/// Up to this length, [`fill`] calls nothing.
pub(super) const SHORT_FILL: usize = 128;

/// Like `memset`, without its call for a few words.
///
/// # Safety
/// The bytes are writable.
#[inline(always)]
pub(crate) unsafe fn fill(start: usize, byte: u8, len: usize) {
    // SAFETY: as promised by the caller, and no end is wider than the bytes.
    unsafe {
        match len {
            ..8 => match len {
                4.. => Ends::<u32>::fill(start, byte, len),
                2..4 => Ends::<u16>::fill(start, byte, len),
                1 => Ends::<u8>::fill(start, byte, len),
                0 => {}
            },
            8..=16 => Ends::<u64>::fill(start, byte, len),
            17..=32 => Ends::<Chunk>::fill(start, byte, len),
            33..=64 => Ends::<[Chunk; 2]>::fill(start, byte, len),
            65..=SHORT_FILL => Ends::<[Chunk; 4]>::fill(start, byte, len),
            _ => ptr::write_bytes(start as *mut u8, byte, len),
        }
    }
}

/// Like `memmove`, without its call for a few words.
///
/// # Safety
/// The bytes are readable at `from` and writable at `to`.
#[inline(always)]
pub(crate) unsafe fn copy(to: usize, from: usize, len: usize) {
    // SAFETY: as promised by the caller, and no end is wider than the bytes.
    unsafe {
        match len {
            ..8 => match len {
                4.. => Ends::<u32>::read(from, len).write(to, len),
                2..4 => Ends::<u16>::read(from, len).write(to, len),
                1 => Ends::<u8>::read(from, len).write(to, len),
                0 => {}
            },
            8..=16 => Ends::<u64>::read(from, len).write(to, len),
            17..=32 => Ends::<Chunk>::read(from, len).write(to, len),
            _ => ptr::copy(from as *const u8, to as *mut u8, len),
        }
    }
}

/// The bits that any byte of a word has.
#[inline(always)]
fn union_of_bytes(mut word: u64) -> u8 {
    word |= word >> 32;
    word |= word >> 16;
    (word | word >> 8) as u8
}

/// A word with the bits that any of these bytes has, each in some byte.
///
/// # Safety
/// They are readable, and at least two chunks.
#[inline(never)]
unsafe fn union_of_chunks(start: usize, len: usize) -> u64 {
    let (first, end) = (start.next_multiple_of(CHUNK), (start + len) / CHUNK * CHUNK);
    // SAFETY: each chunk lies within the bytes, and those between the two at their ends are aligned.
    let (ends, inner) = unsafe {
        let ends = Chunk::across_pages(start).or(Chunk::across_pages(start + len - CHUNK));
        (ends, core::slice::from_raw_parts(first as *const Chunk, (end - first) / CHUNK))
    };
    let [low, high] = inner.iter().fold(ends, |any, &chunk| any.or(chunk)).words();
    low | high
}

/// The checked bytes of an allocation, which may have no planes.
#[derive(Clone, Copy)]
pub(super) struct Bytes {
    pub header: &'static Header,
    pub start: usize,
    pub len: usize,
}

impl Bytes {
    pub fn whole(header: &'static Header) -> Self {
        Bytes { header, start: header.base.get(), len: header.size() }
    }

    /// A part of them.
    #[inline]
    pub fn part(self, offset: usize, len: usize) -> Self {
        debug_assert!(offset + len <= self.len);
        Bytes { start: self.start + offset, len, ..self }
    }

    /// Where their states lie, if the allocation has planes.
    #[inline]
    pub fn states(self) -> usize {
        self.header.state.get().wrapping_add(self.start)
    }

    /// Where the authority of a pointer at their start lies, if the allocation has planes.
    #[inline]
    pub fn authority_slot(self) -> usize {
        self.states().wrapping_add(self.header.authorities.get())
    }

    /// The states of the first eight at most.
    #[inline]
    pub fn state_word(self) -> u64 {
        if !self.header.has_planes() || self.len == 0 {
            return 0;
        }
        // SAFETY: the plane of authorities follows that of states, and is at least a word long.
        unsafe { load(self.states()) & u64::MAX >> (64 - 8 * self.len.min(8)) }
    }

    /// The bits that any of their states has.
    #[inline(always)]
    pub fn any(self) -> u8 {
        let (states, len) = (self.states(), self.len);
        // SAFETY: the arms that use it have planes, and each word lies within their states.
        let word = |offset| unsafe { load(states + offset) };
        union_of_bytes(match len {
            _ if !self.header.has_planes() => 0,
            0..=8 => self.state_word(),
            9..=16 => word(0) | word(len - 8),
            17..=32 => word(0) | word(8) | word(len - 16) | word(len - 8),
            // SAFETY: likewise.
            _ => unsafe { union_of_chunks(states, len) },
        })
    }

    /// Like [`Self::any`], for only the first `size` at each stride. They are at least that many.
    pub fn any_at_each(self, stride: usize, size: usize) -> u8 {
        /// So many stay in the cache from one column to the next.
        const ROWS: usize = 128;
        if !self.header.has_planes() {
            return 0;
        }
        let (states, count) = (self.states(), (self.len - size) / stride + 1);
        let column = |first: usize, offset: usize| {
            // SAFETY: each word starts within their states, which another plane of at least a word follows.
            let word = |row: usize| unsafe { load(states + row * stride + offset) };
            (first..count.min(first + ROWS)).fold(0, |any, row| any | word(row))
                & u64::MAX >> (64 - 8 * (size - offset).min(8))
        };
        let rows = |first| (0..size).step_by(8).fold(0, |any, offset| any | column(first, offset));
        union_of_bytes((0..count).step_by(ROWS).fold(0, |any, first| any | rows(first)))
    }

    /// The offset of the first whose state has one of the [`SPECIAL`] bits given.
    #[inline]
    pub fn find(self, bits: u8) -> Option<usize> {
        const BLOCK: usize = 256;
        if self.header.has(flag::PLAIN) {
            return None;
        }
        let mut offset = 0;
        while self.len - offset > BLOCK && self.part(offset, BLOCK).any() & bits == 0 {
            offset += BLOCK;
        }
        while offset < self.len {
            let found = self.part(offset, self.len - offset).state_word() & each(bits);
            if found != 0 {
                return Some(offset + found.trailing_zeros() as usize / 8);
            }
            offset += 8;
        }
        None
    }

    /// Gives all one state. Any but that of numbers needs an allocation that is not [`flag::GUARDED`].
    #[inline]
    pub fn set_state(self, state: u8) {
        if self.header.has_planes() {
            // SAFETY: the plane is as long as the allocation.
            unsafe { fill(self.states(), state, self.len) };
        }
    }

    /// Records that they are numbers now.
    #[inline]
    pub fn set_numbers(self) {
        if !self.header.has(flag::PLAIN) {
            self.set_state(0);
            self.note_plain(Class::LARGEST);
        }
    }

    /// Sets the hint if these, which are numbers, are all of an allocation of more than `small` bytes. A small block is
    /// likely to get pointers next, which the hint would send through the runtime.
    #[inline]
    pub fn note_plain(self, small: usize) {
        if self.len > small && self.len == self.header.size() {
            self.header.set(flag::PLAIN);
        }
    }

    /// Readies the allocation for states other than that of numbers, and tells whether it keeps any.
    #[inline]
    pub fn admit_states(self) -> bool {
        let has_planes = self.header.has_planes();
        if has_planes {
            self.header.unset(flag::PLAIN);
        }
        has_planes
    }

    /// Takes their value away, unless C may write them. Their content is zero already.
    #[inline(always)]
    pub fn set_unset(self) {
        if !self.header.has(flag::EXPOSED) && self.admit_states() {
            self.set_state(UNSET);
        } else {
            self.set_numbers();
        }
    }

    /// Gives those without a value the value zero.
    pub fn settle(self) {
        let mut rest = self;
        while let Some(first) = rest.find(UNSET) {
            let run = rest.part(first, (rest.len - first).min(4096));
            // SAFETY: an allocation with an unset byte has planes, and nothing else uses these bytes now.
            let states = unsafe { core::slice::from_raw_parts_mut(run.states() as *mut u8, run.len) };
            if states.iter().fold(UNSET, |all, state| all & state) != 0 {
                states.fill(0);
            } else {
                // Another thread may be storing to the bytes that have a value.
                let unset = states.iter_mut().filter(|state| **state & UNSET != 0);
                // SAFETY: a reference is valid for a write.
                unset.for_each(|state| unsafe { ptr::write_volatile(state, 0) });
            }
            rest = rest.part(first + run.len, rest.len - first - run.len);
        }
    }
}
