//! The host's checked reads and writes through a [`Pointer`].

use std::ffi::CString;
use std::slice;

use super::memory::with_memory;
use crate::values::{Fault, Memory, Unset};
use crate::{Data, Error, Pointer, Program};

/// Each of these fails with [`Error::Access`] where the same access of the program would trap. Alignment does not
/// matter.
impl Program {
    /// The value that a pointer leads to.
    pub fn read<T: Data>(&self, from: &Pointer) -> Result<T, Error> {
        Ok(with_memory!(self, |memory| memory.load::<T>(memory.admit(from)?, 1, Unset::Fault)?.item())?)
    }

    /// So many values.
    pub fn read_slice<T: Data>(&self, from: &Pointer, count: usize) -> Result<Vec<T>, Error> {
        Ok(with_memory!(self, |memory| memory
            .load::<T>(memory.admit(from)?, count, Unset::Fault)?
            .to_vec(count))?)
    }

    /// The bytes up to a NUL.
    pub fn read_c_str(&self, from: &Pointer) -> Result<CString, Error> {
        Ok(with_memory!(self, |memory| memory.load_text(memory.admit(from)?))?)
    }

    /// The same, if they are UTF-8.
    pub fn read_str(&self, from: &Pointer) -> Result<String, Error> {
        Ok(self.read_c_str(from)?.into_string().map_err(|error| Fault::not_utf8(error.utf8_error()))?)
    }

    /// Stores a value.
    pub fn write<T: Data>(&self, to: &Pointer, value: T) -> Result<(), Error> {
        self.write_slice(to, slice::from_ref(&value))
    }

    /// Stores values: all, or none.
    pub fn write_slice<T: Data>(&self, to: &Pointer, items: &[T]) -> Result<(), Error> {
        Ok(with_memory!(self, |memory| memory.store(memory.admit(to)?, items))?)
    }

    /// A block on the program's heap that holds these values. The program may keep it, and `free` it.
    pub fn allocate<T: Data>(&self, items: &[T]) -> Result<Pointer, Error> {
        Ok(with_memory!(self, |memory| memory.keep(memory.copy_to_heap(items, 0)?))?)
    }

    /// Frees a block on the program's heap.
    pub fn free(&self, block: &Pointer) -> Result<(), Error> {
        Ok(with_memory!(self, |memory| Memory::free(memory, memory.admit(block)?))?)
    }
}
