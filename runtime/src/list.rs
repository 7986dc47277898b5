//! A growable list on the C heap.

use core::cell::Cell;
use core::ptr;

use crate::libc;
use crate::trap::{Fault, Outcome};

/// A list that is changed through shared references, and so lends none to its items.
#[repr(C)]
pub struct List<T: Copy> {
    len: Cell<usize>,
    capacity: Cell<usize>,
    items: Cell<*mut T>,
}

impl<T: Copy> List<T> {
    pub const fn new() -> Self {
        List { len: Cell::new(0), capacity: Cell::new(0), items: Cell::new(ptr::null_mut()) }
    }

    pub fn len(&self) -> usize {
        self.len.get()
    }

    pub fn is_full(&self) -> bool {
        self.len() == self.capacity.get()
    }

    #[inline]
    pub fn push(&self, item: T) -> Outcome {
        if self.is_full() {
            self.reserve(self.len() + 16)?;
        }
        self.len.set(self.len() + 1);
        self.set(self.len() - 1, item);
        Ok(())
    }

    /// Makes room for `more` further items.
    #[cold]
    pub fn reserve(&self, more: usize) -> Outcome {
        let capacity = self.len() + more;
        if capacity > self.capacity.get() {
            // SAFETY: `items` is null or came from `realloc`.
            let items = unsafe { libc::realloc(self.items.get().cast(), capacity * size_of::<T>()) };
            if items.is_null() {
                return Err(Fault::OUT_OF_MEMORY);
            }
            self.items.set(items.cast());
            self.capacity.set(capacity);
        }
        Ok(())
    }

    pub fn get(&self, position: usize) -> Option<T> {
        // SAFETY: every item below `len` was written.
        (position < self.len()).then(|| unsafe { self.items.get().add(position).read() })
    }

    pub fn set(&self, position: usize, item: T) {
        if position < self.len() {
            // SAFETY: `len` never exceeds the capacity.
            unsafe { self.items.get().add(position).write(item) };
        }
    }

    pub fn last(&self) -> Option<T> {
        self.get(self.len().wrapping_sub(1))
    }

    pub fn pop(&self) -> Option<T> {
        let item = self.last()?;
        self.len.set(self.len() - 1);
        Some(item)
    }

    pub fn iter(&self) -> impl Iterator<Item = T> {
        (0..).map_while(|position| self.get(position))
    }

    pub fn retain(&self, keep: impl Fn(T) -> bool) {
        let mut kept = 0;
        for item in self.iter().filter(|&item| keep(item)) {
            self.set(kept, item);
            kept += 1;
        }
        self.len.set(kept);
    }
}

impl<T: Copy> Drop for List<T> {
    fn drop(&mut self) {
        // SAFETY: `items` is null or came from `realloc`.
        unsafe { libc::free(self.items.get().cast()) };
    }
}
