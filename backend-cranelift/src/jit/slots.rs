//! Each program's place in the tables through which code reaches what differs between its instances.
//!
//! A place is the same in every table, so programs that are linked later can share one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use runtime::Domain;

use crate::Error;

const WORDS: usize = Domain::STORAGE_TABLE / size_of::<usize>();

/// The start and end of each stretch of words that no program has; `None` until the first is taken.
static FREE: Mutex<Option<BTreeMap<usize, usize>>> = Mutex::new(None);

/// Words of a table.
pub struct Slots {
    pub range: Range<usize>,
    /// The instance that has them in the table of the process.
    in_process: Mutex<Weak<Filled>>,
}

impl Slots {
    pub fn reserve(count: usize) -> Result<Self, Error> {
        if count == 0 {
            return Ok(Slots { range: 0..0, in_process: Mutex::default() });
        }
        let mut free = FREE.lock();
        let free = free.get_or_insert_with(|| [(0, WORDS)].into());
        let (&start, &end) =
            free.iter().find(|(start, end)| *end - *start >= count).ok_or(Error::OutOfMemory)?;
        free.remove(&start);
        free.extend((start + count < end).then_some((start + count, end)));
        Ok(Slots { range: start..start + count, in_process: Mutex::default() })
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        if let Some(free) = FREE.lock().as_mut().filter(|_| !self.range.is_empty()) {
            let end = free.remove(&self.range.end).unwrap_or(self.range.end);
            let before =
                free.range(..self.range.start).next_back().filter(|(_, end)| **end == self.range.start);
            free.insert(before.map_or(self.range.start, |(start, _)| *start), end);
        }
    }
}

/// What an instance has in its slots.
pub struct Filled {
    pub slots: Arc<Slots>,
    pub words: Vec<usize>,
}

impl Filled {
    /// The address of a table that has only these slots.
    pub fn as_table(&self) -> usize {
        self.words.as_ptr().wrapping_sub(self.slots.range.start) as usize
    }

    /// Whether no table can hold both.
    pub fn clashes_with(&self, other: &Filled) -> bool {
        Arc::ptr_eq(&self.slots, &other.slots) && !self.words.is_empty() && !std::ptr::eq(self, other)
    }

    /// Takes the slots in the table of the process, unless another instance has them.
    pub fn claim_in_process(self: &Arc<Self>) -> Result<(), Error> {
        let mut holder = self.slots.in_process.lock();
        if holder.upgrade().is_some_and(|holder| holder.clashes_with(self)) {
            return Err(Error::SharedCode);
        }
        *holder = Arc::downgrade(self);
        Ok(())
    }

    /// Writes it into a domain's table.
    pub fn publish(&self, domain: &Domain) -> Result<(), Error> {
        let table = domain.storage_table().ok_or(Error::OutOfMemory)?;
        // SAFETY: the slots lie in the table, there is a word for each, and no other instance has them there.
        unsafe { table.add(self.slots.range.start).copy_from(self.words.as_ptr(), self.words.len()) };
        Ok(())
    }
}
