//! Small tools that every stage uses: scopes and deep recursion.

use ir::Table;

use crate::lex::{Name, Names};

/// Runs one step of a recursion over the input, on a new piece of stack if little is left.
#[inline]
pub(crate) fn ensure_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(96 << 10, 4 << 20, step)
}

/// What each name means in nested scopes. Every operation takes constant time for each binding.
pub(crate) struct Scopes<T> {
    /// By name: the innermost meaning and the depth of its scope.
    visible: Table<Name, Option<(T, usize)>>,
    hidden: Vec<(Name, Option<(T, usize)>)>,
    starts: Vec<usize>,
}

impl<T: Copy> Scopes<T> {
    pub fn new(names: &Names) -> Self {
        Scopes { visible: names.map(|_| None), hidden: Vec::new(), starts: Vec::new() }
    }

    pub fn at_file_scope(&self) -> bool {
        self.starts.is_empty()
    }

    pub fn enter(&mut self) {
        self.starts.push(self.hidden.len());
    }

    pub fn leave(&mut self) {
        let start = self.starts.pop().unwrap_or(0);
        for (name, outer) in self.hidden.drain(start..).rev() {
            self.visible[name] = outer;
        }
    }

    /// The bindings of the innermost scope.
    pub fn innermost(&self) -> Vec<(Name, T)> {
        let bound = &self.hidden[self.starts.last().copied().unwrap_or(0)..];
        bound.iter().filter_map(|&(name, _)| Some((name, self.get(name)?))).collect()
    }

    pub fn bind(&mut self, name: Name, meaning: T) {
        let outer = self.visible[name].replace((meaning, self.starts.len()));
        if !self.at_file_scope() {
            self.hidden.push((name, outer));
        }
    }

    pub fn get(&self, name: Name) -> Option<T> {
        self.visible[name].map(|(meaning, _)| meaning)
    }

    /// The meaning of a name that the innermost scope binds.
    pub fn get_here(&self, name: Name) -> Option<T> {
        self.visible[name].filter(|&(_, depth)| depth == self.starts.len()).map(|(meaning, _)| meaning)
    }
}
