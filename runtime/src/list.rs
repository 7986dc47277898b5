//! A stack of work that is still to be done.

use core::cell::Cell;
use core::ptr;

use crate::pages::{self, PAGE};
use crate::trap::{Fault, Outcome};

/// It is changed through shared references, and so lends none to its items.
pub struct List<T: Copy> {
    len: Cell<usize>,
    bytes: Cell<usize>,
    items: Cell<*mut T>,
}

impl<T: Copy> List<T> {
    pub const fn new() -> Self {
        List { len: Cell::new(0), bytes: Cell::new(0), items: Cell::new(ptr::null_mut()) }
    }

    pub fn push(&self, item: T) -> Outcome {
        let len = self.len.get();
        if (len + 1) * size_of::<T>() > self.bytes.get() {
            let bytes = (2 * self.bytes.get()).max(PAGE);
            let items = pages::map(bytes).ok_or(Fault::OUT_OF_MEMORY)? as *mut T;
            if len != 0 {
                // SAFETY: both mappings have room for `len` items.
                unsafe { items.copy_from_nonoverlapping(self.items.get(), len) };
            }
            drop(List {
                len: Cell::new(0),
                bytes: self.bytes.replace(bytes).into(),
                items: self.items.replace(items).into(),
            });
        }
        // SAFETY: there is room for one more.
        unsafe { self.items.get().add(len).write(item) };
        self.len.set(len + 1);
        Ok(())
    }

    pub fn as_mut_slice(&mut self) -> &mut [T] {
        if self.len.get() == 0 {
            return &mut [];
        }
        // SAFETY: that many items were written.
        unsafe { core::slice::from_raw_parts_mut(self.items.get(), self.len.get()) }
    }

    pub fn pop(&self) -> Option<T> {
        self.len.set(self.len.get().checked_sub(1)?);
        // SAFETY: every item up to here was written.
        Some(unsafe { self.items.get().add(self.len.get()).read() })
    }
}

impl<T: Copy> Drop for List<T> {
    fn drop(&mut self) {
        if self.bytes.get() != 0 {
            // SAFETY: `push` mapped that many bytes.
            unsafe { pages::unmap(self.items.get() as usize, self.bytes.get()) };
        }
    }
}
