//! What names mean.

use rustc_hash::FxHashMap;

use crate::{Access, Constant, GlobalId, ValueId};

/// Values are boxed, so that the far more common variables take little room.
pub(super) enum Binding {
    /// A variable or parameter, by its slot.
    Variable(Access),
    Constant(ValueId, Box<Constant>),
    Global(GlobalId, Box<Constant>),
}

/// The visible names, with globals at the bottom. Each operation takes constant time for each name.
#[derive(Default)]
pub(super) struct Scope<'a> {
    visible: FxHashMap<&'a str, Binding>,
    /// For each declaration so far, what it hid.
    hidden: Vec<(&'a str, Option<Binding>)>,
}

impl<'a> Scope<'a> {
    pub fn get(&self, name: &str) -> Option<&Binding> {
        self.visible.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.visible.keys().copied()
    }

    pub fn declare(&mut self, name: &'a str, binding: Binding) {
        self.hidden.push((name, self.visible.insert(name, binding)));
    }

    /// A mark to which [`Self::close`] returns.
    pub fn open(&self) -> usize {
        self.hidden.len()
    }

    pub fn close(&mut self, mark: usize) {
        for (name, hidden) in self.hidden.drain(mark..).rev() {
            match hidden {
                Some(binding) => self.visible.insert(name, binding),
                None => self.visible.remove(name),
            };
        }
    }
}
