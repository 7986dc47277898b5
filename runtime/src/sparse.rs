//! An array over the whole address space, in which only the parts that are written take memory.

use core::marker::PhantomData;
use core::sync::atomic::AtomicBool;

use crate::pages::Mappings;
use crate::word::Word;

/// Each of the three levels takes this much of a key.
const LEVEL_BITS: u32 = 16;

/// What an array may hold.
///
/// # Safety
/// Zeros are a valid value, and threads may share it.
pub unsafe trait Entry {}
// SAFETY: these consist of atomic integers.
unsafe impl Entry for Word {}
// SAFETY: as above.
unsafe impl Entry for [Word; 2] {}
// SAFETY: as above.
unsafe impl Entry for AtomicBool {}

/// A radix tree that only grows. Finding an entry takes constant time, and nothing takes a lock.
pub struct Sparse<T> {
    root: Word,
    nodes: Mappings,
    entries: PhantomData<T>,
}

impl<T: Entry> Sparse<T> {
    pub const fn new() -> Self {
        Sparse { root: Word::new(0), nodes: Mappings::new(), entries: PhantomData }
    }

    /// The entry, unless it is certain to be zeros.
    #[inline]
    pub fn get(&self, key: usize) -> Option<&T> {
        self.walk(key, |_, _| None)
    }

    /// The entry; `None` if memory ran out.
    #[inline]
    pub fn make(&self, key: usize) -> Option<&T> {
        self.walk(key, |link, each| self.add_node(link, each))
    }

    #[cold]
    fn add_node(&self, link: &Word, each: usize) -> Option<usize> {
        let node = self.nodes.add(each << LEVEL_BITS)?;
        Some(link.exchange(0, node).err().unwrap_or(node))
    }

    #[inline(always)]
    fn walk(&self, key: usize, missing: impl Fn(&Word, usize) -> Option<usize>) -> Option<&T> {
        let entry = |link: &Word, level: u32, each: usize| {
            let node = Some(link.get()).filter(|&node| node != 0).or_else(|| missing(link, each))?;
            Some(node + usize::from((key >> (level * LEVEL_BITS)) as u16) * each)
        };
        // SAFETY: a node is an array of links or entries, zeroed at first, that lives as long as `self`.
        unsafe {
            let upper = &*(entry(&self.root, 2, size_of::<Word>())? as *const Word);
            let lower = &*(entry(upper, 1, size_of::<Word>())? as *const Word);
            Some(&*(entry(lower, 0, size_of::<T>())? as *const T))
        }
    }
}
