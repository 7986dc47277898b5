//! A map whose changes can be undone, for nested scopes and for walks down a tree.

use std::borrow::Borrow;
use std::hash::Hash;

use rustc_hash::FxHashMap;

/// A map that can return to an earlier state. Each operation takes constant time for each key.
pub struct ScopedMap<K, V> {
    visible: FxHashMap<K, V>,
    /// For each insertion so far, what it hid.
    hidden: Vec<(K, Option<V>)>,
}

impl<K, V> Default for ScopedMap<K, V> {
    fn default() -> Self {
        ScopedMap { visible: FxHashMap::default(), hidden: Vec::new() }
    }
}

impl<K: Copy + Eq + Hash, V> ScopedMap<K, V> {
    /// The latest value of a key.
    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.visible.get(key)
    }

    /// The keys, in no order.
    pub fn keys(&self) -> impl Iterator<Item = K> {
        self.visible.keys().copied()
    }

    /// Hides the key's value, if it has one.
    pub fn insert(&mut self, key: K, value: V) {
        self.hidden.push((key, self.visible.insert(key, value)));
    }

    /// Names the present state, for [`Self::return_to`].
    pub fn level(&self) -> usize {
        self.hidden.len()
    }

    /// Undoes the insertions since.
    pub fn return_to(&mut self, level: usize) {
        for (key, hidden) in self.hidden.drain(level..).rev() {
            match hidden {
                Some(value) => self.visible.insert(key, value),
                None => self.visible.remove(&key),
            };
        }
    }
}
