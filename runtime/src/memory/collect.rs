//! Freeing the heap blocks that a program can no longer reach, such as those of a call that trapped.

use super::header::{Kind, flag};
use super::state::{self, Bytes};
use super::{Authority, Header};
use crate::Context;
use crate::list::List;
use crate::pages::PAGE;

impl Header {
    /// The addresses that its words may stand for: as they are, under a tag, or shifted left over one. It is live.
    /// A block that C has seen gives none, since C may have freed it.
    pub(super) fn possible_addresses(&self) -> impl Iterator<Item = usize> {
        const ADDRESS: usize = Authority::GENERATION - 1;
        let is_readable = self.kind() != Kind::Heap || !self.has(flag::EXPOSED);
        let (start, len) = (self.base.get(), if is_readable { self.size() } else { 0 });
        let places = (start.next_multiple_of(8)..(start + len).saturating_sub(7)).step_by(8);
        // SAFETY: each word lies in the live allocation.
        let words = places.map(|at| unsafe { state::load(at) } as usize).filter(|&word| word >= PAGE);
        words.flat_map(|word| {
            // Mappings, and the heap of a position-independent program, have an address's top bit set.
            let shifted = (word > ADDRESS).then(|| word >> (ADDRESS.leading_zeros() - word.leading_zeros()));
            [word & ADDRESS].into_iter().chain(shifted)
        })
    }
}

impl Context {
    /// Frees the heap blocks of some contexts that no storage item, and nothing outside, leads to; with `all`,
    /// every block. None of the contexts is running. Gives the bytes that it has read.
    ///
    /// A block that C has seen is left to C, which may have freed it.
    pub fn collect<'a>(&self, contexts: impl Iterator<Item = &'a Context> + Clone, all: bool) -> usize {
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
        let follow = |held: Authority| held.allocation().filter(is_heap).map_or(Ok(()), mark);
        let mut read = 0;
        while let (Ok(()), Some(found)) = (marking, reached.pop()) {
            let mut hidden = found.possible_addresses().filter_map(|address| self.index()?.find(address));
            marking = Bytes::whole(found)
                .each_pointer(|_, held| follow(held))
                .and_then(|()| hidden.try_for_each(follow));
            read += found.size();
        }
        for found in headers().filter(|found| marking.is_ok() && is_heap(found) && !found.has(flag::MARKED)) {
            self.end_block(found.pointer(), !found.has(flag::EXPOSED));
        }
        core::iter::from_fn(|| marked.pop()).for_each(|found| found.unset(flag::MARKED));
        read
    }
}
