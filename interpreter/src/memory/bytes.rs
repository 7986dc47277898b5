//! Bytes that know whether they are initialised and which pointer they stem from.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Pointer;

/// The contents of an allocation or of an aggregate value.
#[derive(Debug)]
pub struct Bytes {
    data: Vec<u8>,
    /// Whether a byte's initialised state differs from `born_initialised`. Both vectors thus start as zeros,
    /// which take no memory until they are written.
    flipped: Vec<bool>,
    born_initialised: bool,
    /// For each byte of a stored pointer that is not null: that pointer, and which of its bytes this is.
    fragments: BTreeMap<usize, (Pointer, u8)>,
}

impl Bytes {
    /// Zeros, which count as a value if `initialised`.
    pub fn new(len: usize, initialised: bool) -> Self {
        Bytes {
            data: vec![0; len],
            flipped: vec![false; len],
            born_initialised: initialised,
            fragments: BTreeMap::new(),
        }
    }

    /// Like [`Self::new`], but `None` if the machine has no room.
    pub fn try_new(len: usize, initialised: bool) -> Option<Self> {
        // `vec!` aborts when it fails, so a large request is tried first.
        if len > 1 << 16 {
            let mut trial = Vec::<u16>::new();
            trial.try_reserve_exact(len).ok()?;
            std::hint::black_box(trial);
        }
        Some(Self::new(len, initialised))
    }

    pub fn len(&self) -> usize {
        self.data.len()
    }

    /// The byte, if it is initialised.
    pub fn get(&self, at: usize) -> Option<u8> {
        (self.flipped[at] != self.born_initialised).then_some(self.data[at])
    }

    /// Every byte, as by [`Self::get`].
    pub fn to_vec(&self) -> Vec<Option<u8>> {
        (0..self.data.len()).map(|at| self.get(at)).collect()
    }

    /// A little-endian number.
    pub fn number(&self, range: Range<usize>) -> u128 {
        self.data[range].iter().rev().fold(0, |high, &byte| high << 8 | u128::from(byte))
    }

    /// The stored pointer that eight bytes all stem from, in order.
    pub fn pointer(&self, at: usize) -> Option<Pointer> {
        let &(pointer, _) = self.fragments.get(&at)?;
        let whole = (0..8).all(|index| self.fragments.get(&(at + index)) == Some(&(pointer, index as u8)));
        whole.then_some(pointer)
    }

    pub fn write(&mut self, at: usize, data: &[u8]) {
        self.data[at..at + data.len()].copy_from_slice(data);
        self.mark(at..at + data.len(), true);
    }

    pub fn write_pointer(&mut self, at: usize, pointer: Pointer) {
        self.write(at, &pointer.address.to_le_bytes());
        if !pointer.is_null() {
            self.fragments.extend((0..8).map(|index| (at + index, (pointer, index as u8))));
        }
    }

    pub fn fill(&mut self, range: Range<usize>, byte: u8) {
        self.data[range.clone()].fill(byte);
        self.mark(range, true);
    }

    /// Sets the initialised state and erases authority. A byte without a value holds zero.
    pub fn mark(&mut self, range: Range<usize>, initialised: bool) {
        if !initialised && self.data[range.clone()].iter().any(|&byte| byte != 0) {
            self.data[range.clone()].fill(0);
        }
        let flipped = initialised != self.born_initialised;
        if self.flipped[range.clone()].contains(&!flipped) {
            self.flipped[range.clone()].fill(flipped);
        }
        self.fragments.extract_if(range, |_, _| true).for_each(drop);
    }

    /// Gives each byte that has no value the value zero.
    pub fn settle(&mut self, range: Range<usize>) {
        self.flipped[range].fill(!self.born_initialised);
    }

    /// Copies bytes with their state and authority.
    pub fn copy(&mut self, at: usize, source: &Bytes, range: Range<usize>) {
        self.write(at, &source.data[range.clone()]);
        for (to, from) in (at..).zip(range.clone()) {
            self.flipped[to] = source.get(from).is_some() != self.born_initialised;
        }
        let fragments = source.fragments.range(range.clone());
        self.fragments.extend(fragments.map(|(from, &fragment)| (from - range.start + at, fragment)));
    }

    /// A copy of a range.
    pub fn slice(&self, range: Range<usize>) -> Bytes {
        let mut slice = Bytes::new(range.len(), false);
        slice.copy(0, self, range);
        slice
    }
}
