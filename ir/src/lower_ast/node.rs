//! The wrapper around recursive AST nodes, which lets trees of any depth be cloned, compared and dropped.

use std::{fmt, mem};

use crate::Position;

/// A type, expression or statement, with its place in the JSON text. Make one with `kind.into()`.
#[derive(Default)]
pub struct Node<K: Default> {
    /// What the node is.
    pub kind: K,
    /// Where it starts.
    pub at: At,
}

/// Where a node starts in the JSON text; by default, nowhere.
///
/// All values are equal, so that trees compare by what they mean and not by how they were spaced.
#[derive(Clone, Copy, Default, Eq)]
pub struct At(pub Position);

/// Runs one level of a recursion over user input, on a new stack segment if this one runs low.
pub(super) fn with_stack<R>(level: impl FnOnce() -> R) -> R {
    // The margin also covers unguarded walks over an IR type of the greatest depth.
    stacker::maybe_grow(1 << 20, 8 << 20, level)
}

impl<K: Default> From<K> for Node<K> {
    fn from(kind: K) -> Self {
        Node { kind, at: At::default() }
    }
}

impl<K: Default + Clone> Clone for Node<K> {
    fn clone(&self) -> Self {
        Node { kind: with_stack(|| self.kind.clone()), at: self.at }
    }
}

impl<K: Default + PartialEq> PartialEq for Node<K> {
    fn eq(&self, other: &Self) -> bool {
        with_stack(|| self.kind == other.kind)
    }
}

impl<K: Default + Eq> Eq for Node<K> {}

impl<K: Default + fmt::Debug> fmt::Debug for Node<K> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        with_stack(|| self.kind.fmt(out))
    }
}

impl<K: Default> Drop for Node<K> {
    fn drop(&mut self) {
        with_stack(|| drop(mem::take(&mut self.kind)));
    }
}

impl PartialEq for At {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for At {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.0.line, self.0.column)
    }
}
