//! Each program's place in the tables through which code reaches writable storage.
//!
//! A place is the same in every table, so programs that are linked later can share one.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;
use runtime::Domain;

use crate::Error;

const WORDS: usize = Domain::STORAGE_TABLE / size_of::<usize>();

/// The start and end of each stretch of words that no program has; `None` until the first is taken.
static FREE: Mutex<Option<BTreeMap<usize, usize>>> = Mutex::new(None);

/// Words of a table.
pub struct Slots(pub Range<usize>);

impl Slots {
    pub fn reserve(count: usize) -> Result<Self, Error> {
        if count == 0 {
            return Ok(Slots(0..0));
        }
        let mut free = FREE.lock();
        let free = free.get_or_insert_with(|| [(0, WORDS)].into());
        let (&start, &end) =
            free.iter().find(|(start, end)| *end - *start >= count).ok_or(Error::OutOfMemory)?;
        free.remove(&start);
        free.extend((start + count < end).then_some((start + count, end)));
        Ok(Slots(start..start + count))
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        if let Some(free) = FREE.lock().as_mut().filter(|_| !self.0.is_empty()) {
            let end = free.remove(&self.0.end).unwrap_or(self.0.end);
            let before = free.range(..self.0.start).next_back().filter(|(_, end)| **end == self.0.start);
            free.insert(before.map_or(self.0.start, |(start, _)| *start), end);
        }
    }
}

/// What a program has in its slots.
pub struct Filled {
    pub slots: Slots,
    pub words: Vec<usize>,
}

impl Filled {
    /// Writes it into a domain's table.
    pub fn publish(&self, domain: &Domain) -> Result<(), Error> {
        if !self.words.is_empty() {
            let table = domain.storage_table().ok_or(Error::OutOfMemory)?;
            // SAFETY: the slots lie in the table, and no other program has them.
            unsafe {
                table
                    .add(self.slots.0.start)
                    .copy_from(self.words.as_ptr(), self.slots.0.len().min(self.words.len()))
            };
        }
        Ok(())
    }
}
