//! Typed ids and the dense tables that they index.
//!
//! An id is a position in a table. The number that text IR prints (`%v7`) is kept beside each entry.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A key of a [`Table`].
pub trait Id: Copy {
    /// Wraps a raw key.
    fn from_raw(raw: u32) -> Self;
    /// The raw key.
    fn raw(self) -> u32;
}

/// Defines types that implement [`Id`].
#[doc(hidden)]
#[macro_export]
macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $crate::Id for $name {
            fn from_raw(raw: u32) -> Self {
                Self(raw)
            }

            fn raw(self) -> u32 {
                self.0
            }
        }
    )*};
}

ids! {
    /// A declared function of a module.
    FunctionId,
    /// A compile-time constant of a module.
    GlobalId,
    /// A `storage` item of a module.
    StorageId,
    /// A parameter or instruction result of a function.
    ValueId,
    /// A block of a function.
    BlockId,
    /// A source file that a module names.
    SourceFileId,
    /// An `original` record of a module.
    OriginId,
    /// A type of the source language, as debuggers show it.
    SourceTypeId,
}

/// Entries with consecutive ids.
///
/// The ids need not start at zero: the builder gives each function a range of its own, so that a value
/// of another function is noticed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table<K, V> {
    first: u32,
    entries: Vec<V>,
    key: PhantomData<K>,
}

impl<K: Id, V> Table<K, V> {
    /// An empty table whose first entry will get the raw id `first`.
    pub fn starting_at(first: u32) -> Self {
        Self { first, entries: Vec::new(), key: PhantomData }
    }

    /// An empty table that starts at zero and has room for `capacity` entries.
    pub fn with_capacity(capacity: usize) -> Self {
        Self { first: 0, entries: Vec::with_capacity(capacity), key: PhantomData }
    }

    /// Appends an entry and returns its id.
    pub fn push(&mut self, entry: V) -> K {
        let id = self.next_id();
        self.entries.push(entry);
        id
    }

    /// The id that the next entry will get.
    pub fn next_id(&self) -> K {
        K::from_raw(self.first.wrapping_add(self.entries.len() as u32))
    }

    /// The entry, if the id belongs to this table.
    pub fn get(&self, id: K) -> Option<&V> {
        self.entries.get(self.position(id))
    }

    /// The entry, if the id belongs to this table.
    pub fn get_mut(&mut self, id: K) -> Option<&mut V> {
        let position = self.position(id);
        self.entries.get_mut(position)
    }

    /// How many entries precede `id`.
    pub fn position(&self, id: K) -> usize {
        id.raw().wrapping_sub(self.first) as usize
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there is no entry.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The ids, in order.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = K> + ExactSizeIterator + use<K, V> {
        let first = self.first;
        (0..self.entries.len() as u32).map(move |position| K::from_raw(first.wrapping_add(position)))
    }

    /// The entries, in order.
    pub fn entries(&self) -> &[V] {
        &self.entries
    }

    /// The entries, in order.
    pub fn entries_mut(&mut self) -> &mut [V] {
        &mut self.entries
    }

    /// The entries with their ids, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (K, &V)> + ExactSizeIterator {
        self.ids().zip(&self.entries)
    }

    /// A table with the same ids, for what an analysis learns about each entry.
    pub fn map<U>(&self, derive: impl FnMut(&V) -> U) -> Table<K, U> {
        Table { first: self.first, entries: self.entries.iter().map(derive).collect(), key: PhantomData }
    }

    /// Gives back spare capacity.
    pub fn shrink_to_fit(&mut self) {
        self.entries.shrink_to_fit();
    }
}

impl<K: Id, V> Default for Table<K, V> {
    fn default() -> Self {
        Self::starting_at(0)
    }
}

impl<K: Id, V> Index<K> for Table<K, V> {
    type Output = V;

    fn index(&self, id: K) -> &V {
        &self.entries[self.position(id)]
    }
}

impl<K: Id, V> IndexMut<K> for Table<K, V> {
    fn index_mut(&mut self, id: K) -> &mut V {
        let position = self.position(id);
        &mut self.entries[position]
    }
}
