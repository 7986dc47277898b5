//! Freeing the heap blocks that a program can no longer reach, such as those of a call that trapped.

use super::Header;
use super::header::{Kind, flag};
use super::state::Bytes;
use crate::Context;
use crate::list::List;

impl Context {
    /// Frees the heap blocks of some contexts that no storage item, and nothing outside, leads to; with `all`,
    /// every block. None of the contexts is running.
    ///
    /// A block that C has seen is left to C, which may have freed it.
    pub fn collect<'a>(&self, contexts: impl Iterator<Item = &'a Context> + Clone, all: bool) {
        let headers = || contexts.clone().flat_map(Context::chain).flat_map(|context| context.pool.headers());
        let is_heap = |found: &&Header| found.kind() == Kind::Heap;
        let is_root =
            |found: &&Header| found.kind() == Kind::Storage || is_heap(found) && found.has(flag::ESCAPED);
        let (reached, marked) = (List::new(), List::new());
        let mark = |found: &'static Header| {
            if found.has(flag::MARKED) {
                return Ok(());
            }
            marked.push(found)?;
            found.set(flag::MARKED);
            reached.push(found)
        };
        let mut marking = headers().filter(|found| !all && is_root(found)).try_for_each(mark);
        while let (Ok(()), Some(found)) = (marking, reached.pop()) {
            marking = Bytes::whole(found)
                .each_pointer(|_, held| held.allocation().filter(is_heap).map_or(Ok(()), mark));
        }
        for found in headers().filter(|found| marking.is_ok() && is_heap(found) && !found.has(flag::MARKED)) {
            self.end_block(found, !found.has(flag::EXPOSED));
        }
        core::iter::from_fn(|| marked.pop()).for_each(|found| found.unset(flag::MARKED));
    }
}
