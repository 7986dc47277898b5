//! Finding an allocation or function by its address.
//!
//! A treap, whose priorities are hashes of the addresses.

use core::cell::Cell;
use core::ptr;

use super::Authority;
use super::descriptor::zeroed;
use crate::libc;
use crate::trap::Outcome;

type Link = Cell<Option<&'static Node>>;

struct Node {
    start: usize,
    authority: Authority,
    children: [Link; 2],
}

impl Node {
    fn priority(&self) -> usize {
        let mixed = self.start.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93)
    }

    fn toward(&self, address: usize) -> &Link {
        &self.children[usize::from(address > self.start)]
    }
}

/// Authorities by start address.
#[derive(Default)]
pub struct Index {
    root: Link,
}

impl Index {
    pub const fn new() -> Self {
        Index { root: Cell::new(None) }
    }

    /// The entry with the greatest start that is at most `address`.
    pub(super) fn at_or_below(&self, address: usize) -> Option<(usize, Authority)> {
        let (mut link, mut best) = (&self.root, None);
        while let Some(node) = link.get() {
            let fits = node.start <= address;
            best = if fits { Some((node.start, node.authority)) } else { best };
            link = &node.children[usize::from(fits)];
        }
        best
    }

    /// Adds an entry at a start that has none.
    pub(super) fn insert(&self, start: usize, authority: Authority) -> Outcome {
        let room = zeroed::<Node>(1)?;
        // SAFETY: the block holds a node, until `remove` frees it.
        let new = unsafe {
            room.write(Node { start, authority, children: Default::default() });
            &*room
        };
        let mut link = &self.root;
        while let Some(node) = link.get().filter(|node| node.priority() > new.priority()) {
            link = node.toward(start);
        }
        // What hung here is split into the new node's two sides.
        let mut rest = link.replace(Some(new));
        let mut sides = [&new.children[0], &new.children[1]];
        while let Some(node) = rest {
            let side = usize::from(node.start > start);
            sides[side].set(Some(node));
            sides[side] = &node.children[1 - side];
            rest = sides[side].take();
        }
        Ok(())
    }

    pub(super) fn remove(&self, start: usize, authority: Authority) {
        let mut link = &self.root;
        while let Some(node) = link.get().filter(|node| node.start != start) {
            link = node.toward(start);
        }
        let Some(old) = link.get().filter(|node| node.authority == authority) else { return };
        let mut sides = [old.children[0].get(), old.children[1].get()];
        while let [Some(low), Some(high)] = sides {
            let (side, top) = if low.priority() > high.priority() { (0, low) } else { (1, high) };
            link.set(Some(top));
            link = &top.children[1 - side];
            sides[side] = link.get();
        }
        link.set(sides[0].or(sides[1]));
        // SAFETY: the node came from `zeroed`, and nothing links to it now.
        unsafe { libc::free(ptr::from_ref(old).cast_mut().cast()) };
    }

    /// Removes and gives any one entry.
    pub(super) fn pop(&self) -> Option<(usize, Authority)> {
        let &Node { start, authority, .. } = self.root.get()?;
        self.remove(start, authority);
        Some((start, authority))
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}
