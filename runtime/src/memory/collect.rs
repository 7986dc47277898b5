//! Freeing the heap blocks that a program can no longer reach, such as those of a call that trapped.

use super::Descriptor;
use super::descriptor::{Kind, flag};
use crate::Context;
use crate::list::List;

impl Context {
    /// Frees the heap blocks of a domain that no storage item, and nothing outside, leads to; with `all`,
    /// every block. `contexts` are all those of the domain, and none is running.
    ///
    /// A block that C has seen is left to C, which may have freed it.
    pub fn collect<'a>(&self, contexts: impl Iterator<Item = &'a Context> + Clone, all: bool) {
        let descriptors = || contexts.clone().flat_map(|context| context.arena.descriptors());
        let is_heap = |found: &&Descriptor| found.kind.get() == Kind::Heap;
        let is_root = |found: &&Descriptor| {
            found.kind.get() == Kind::Storage || is_heap(found) && found.has(flag::PINNED | flag::INDEXED)
        };
        let reached = List::new();
        let mark = |found: &'static Descriptor| {
            if found.has(flag::MARKED) {
                return Ok(());
            }
            found.set(flag::MARKED);
            reached.push(found)
        };
        let mut marking = descriptors().filter(|found| !all && is_root(found)).try_for_each(mark);
        while let (Ok(()), Some(found)) = (marking, reached.pop()) {
            marking = found.each_pointer(|held| held.allocation().filter(is_heap).map_or(Ok(()), mark));
        }
        for found in descriptors() {
            if found.has(flag::MARKED) {
                found.unset(flag::MARKED);
            } else if is_heap(&found) && marking.is_ok() {
                if found.was_seen_by_c() { self.end_block(found) } else { self.free_block(found) }
            }
        }
    }
}
