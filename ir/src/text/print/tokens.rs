//! The small things that the printer writes in many places.

use std::fmt::{self, Display, Write};

use crate::text::spelling::is_unprintable;
use crate::{ConstNode, ConstTree, Constant, Function, Module};

/// A prefix, then something that an id may have failed to name.
pub(super) struct Known<T>(pub(super) &'static str, pub(super) Option<T>);

impl<T: Display> Display for Known<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.0)?;
        match &self.1 {
            Some(known) => known.fmt(out),
            None => out.write_char('?'),
        }
    }
}

/// A string literal.
pub(super) struct Quoted<'t>(pub(super) &'t str);

impl Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_char('"')?;
        for character in self.0.chars() {
            match character {
                '"' | '\\' | '\n' | '\r' | '\t' | '\0' => character.escape_debug().fmt(out),
                _ if is_unprintable(character) => character.escape_unicode().fmt(out),
                _ => out.write_char(character),
            }?;
        }
        out.write_char('"')
    }
}

/// `T literal`
pub(super) fn literal(value: &Constant) -> impl Display {
    fmt::from_fn(move |out| write!(out, "{} {value}", value.ty()))
}

/// A constant expression in prefix order.
pub(super) struct Tree<'m> {
    pub(super) tree: &'m ConstTree,
    pub(super) module: &'m Module,
    pub(super) function: Option<&'m Function>,
}

impl Tree<'_> {
    /// For each node, the position of the first node of its subtree. `None` if the nodes are no tree.
    fn subtree_starts(&self) -> Option<Vec<usize>> {
        let mut starts: Vec<usize> = Vec::with_capacity(self.tree.nodes.len());
        for (position, node) in self.tree.nodes.iter().enumerate() {
            let operands = if let ConstNode::Op(op) = node { 2 - usize::from(op.is_unary()) } else { 0 };
            let start = (0..operands).try_fold(position, |start, _| Some(starts[start.checked_sub(1)?]))?;
            starts.push(start);
        }
        (starts.last() == Some(&0)).then_some(starts)
    }
}

impl Display for Tree<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Some(starts) = self.subtree_starts() else { return out.write_char('?') };
        // Each node with the text before it, and how many operators end with it.
        let mut pending = vec![("", starts.len() - 1, 0)];
        while let Some((lead, position, closed)) = pending.pop() {
            out.write_str(lead)?;
            match self.tree.nodes[position] {
                ConstNode::Literal(ref value) => literal(value).fmt(out),
                ConstNode::Global(id) => match self.module.globals.get(id) {
                    Some(global) => write!(out, "{} @g{}", global.value.ty(), global.number),
                    None => out.write_char('?'),
                },
                ConstNode::Value(id) => match self.function.and_then(|function| function.values.get(id)) {
                    Some(value) => write!(out, "{} %v{}", value.ty, value.number),
                    None => out.write_char('?'),
                },
                ConstNode::Op(op) => {
                    pending.push((if op.is_unary() { "" } else { ", " }, position - 1, closed + 1));
                    if !op.is_unary() {
                        pending.push(("", starts[position - 1] - 1, 0));
                    }
                    write!(out, "{}(", op.word())?;
                    continue;
                }
            }?;
            (0..closed).try_for_each(|_| out.write_char(')'))?;
        }
        Ok(())
    }
}
