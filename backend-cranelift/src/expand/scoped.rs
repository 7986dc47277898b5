//! Facts that hold below the place where they were learnt, for a walk down the dominator tree.

use std::hash::Hash;

use rustc_hash::FxHashMap;

pub struct Scoped<K, V> {
    facts: FxHashMap<K, V>,
    /// What each change has replaced.
    undo: Vec<(K, Option<V>)>,
}

impl<K: Copy + Eq + Hash, V: Copy> Scoped<K, V> {
    pub fn new() -> Self {
        Scoped { facts: FxHashMap::default(), undo: Vec::new() }
    }

    pub fn get(&self, key: K) -> Option<V> {
        self.facts.get(&key).copied()
    }

    pub fn insert(&mut self, key: K, fact: V) {
        self.undo.push((key, self.facts.insert(key, fact)));
    }

    /// Names the facts that are known now.
    pub fn level(&self) -> usize {
        self.undo.len()
    }

    /// Forgets what was learnt since.
    pub fn return_to(&mut self, level: usize) {
        for (key, former) in self.undo.drain(level..).rev() {
            match former {
                Some(fact) => self.facts.insert(key, fact),
                None => self.facts.remove(&key),
            };
        }
    }
}
