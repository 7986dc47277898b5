//! The small things that the printer writes in many places.

use std::fmt::{self, Display, Write};

use crate::text::spelling::is_unprintable;
use crate::{ConstNode, ConstTree, Function, Module};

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

/// Items with a comma between each two.
pub(super) struct Commas<I>(pub(super) I);

impl<I: Iterator<Item: Display> + Clone> Display for Commas<I> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (position, item) in self.0.clone().enumerate() {
            if position > 0 {
                out.write_str(", ")?;
            }
            item.fmt(out)?;
        }
        Ok(())
    }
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
        enum Next {
            Node(usize),
            Text(&'static str),
        }
        let Some(starts) = self.subtree_starts() else { return out.write_char('?') };
        let mut pending = vec![Next::Node(starts.len() - 1)];
        while let Some(next) = pending.pop() {
            let position = match next {
                Next::Node(position) => position,
                Next::Text(text) => {
                    out.write_str(text)?;
                    continue;
                }
            };
            match self.tree.nodes[position] {
                ConstNode::Literal(ref value) => write!(out, "{} {value}", value.ty()),
                ConstNode::Global(id) => match self.module.globals.get(id) {
                    Some(global) => write!(out, "{} @g{}", global.value.ty(), global.number),
                    None => out.write_char('?'),
                },
                ConstNode::Value(id) => match self.function.and_then(|function| function.values.get(id)) {
                    Some(value) => write!(out, "{} %v{}", value.ty, value.number),
                    None => out.write_char('?'),
                },
                ConstNode::Op(op) => {
                    pending.extend([Next::Text(")"), Next::Node(position - 1)]);
                    if !op.is_unary() {
                        pending.extend([Next::Text(", "), Next::Node(starts[position - 1] - 1)]);
                    }
                    write!(out, "{}(", op.word())
                }
            }?;
        }
        Ok(())
    }
}
