//! The arguments and result of a call, and its checked ways to memory.

use std::cell::RefCell;

use ir::{FunctionDeclaration, LibraryFunction, Site, Type};

use crate::memory::{Kind, Memory, Operand, Place, Pointer, Request, Use};
use crate::stop::Halt;

/// Calls the comparison that a function pointer leads to, with the arguments that follow it.
pub(crate) type Comparison<'a> = dyn FnMut(Pointer, Vec<Operand>) -> Result<i32, Halt> + 'a;

/// One call of a function that [`crate::implements`] accepts.
pub(crate) struct Call<'a> {
    pub memory: &'a RefCell<Memory>,
    pub function: LibraryFunction,
    pub import: &'a FunctionDeclaration,
    pub arguments: &'a [Operand],
    pub site: Site,
    pub zero_unset: bool,
}

impl Call<'_> {
    pub(super) fn number(&self, position: usize) -> u64 {
        self.arguments[position].number() as u64
    }

    pub(super) fn pointer(&self, position: usize) -> Pointer {
        self.arguments[position].pointer()
    }

    pub(super) fn check_bounds(&self, start: Pointer, len: u64, purpose: Use) -> Result<(), Halt> {
        if len == 0 { Ok(()) } else { self.memory.borrow().access(start, len, 1, purpose).map(drop) }
    }

    /// The bytes up to the end of the allocation, with zeros for those that are not set.
    pub(super) fn peek(&self, start: Pointer) -> Result<impl Iterator<Item = u8>, Halt> {
        let Place { base, offset } = self.memory.borrow().access(start, 0, 1, Use::Read)?;
        let end = self.memory.borrow().bytes(base).len();
        Ok((offset..end).map(move |at| self.memory.borrow().bytes(base).get(at).unwrap_or(0)))
    }

    pub(super) fn byte(&self, start: Pointer, offset: u64) -> Result<u8, Halt> {
        self.memory.borrow().byte(start, offset, self.zero_unset)
    }

    pub(super) fn read(&self, start: Pointer, len: u64) -> Result<Vec<u8>, Halt> {
        (0..len).map(|offset| self.byte(start, offset)).collect()
    }

    /// At most so many bytes, up to one that stops the search. That one is read too, and is given apart.
    pub(super) fn read_until(
        &self,
        start: Pointer,
        most: u64,
        mut stops: impl FnMut(u8) -> bool,
    ) -> Result<(Vec<u8>, Option<u8>), Halt> {
        let mut bytes = Vec::new();
        for offset in 0..most {
            match self.byte(start, offset)? {
                byte if stops(byte) => return Ok((bytes, Some(byte))),
                byte => bytes.push(byte),
            }
        }
        Ok((bytes, None))
    }

    pub(super) fn write(&self, to: Pointer, bytes: &[u8]) -> Result<(), Halt> {
        if !bytes.is_empty() {
            let mut memory = self.memory.borrow_mut();
            let Place { base, offset } = memory.access(to, bytes.len() as u64, 1, Use::Write)?;
            memory.bytes_mut(base).write(offset, bytes);
        }
        Ok(())
    }

    pub(super) fn load_pointer(&self, from: Pointer) -> Result<Pointer, Halt> {
        self.check_bounds(from, 8, Use::Read)?;
        let address = self.read(from, 8)?.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
        // Only a pointer with bytes that read as zero can still fail to load.
        let loaded = self.memory.borrow().load(&Type::ptr(Type::U8), from, 1);
        Ok(loaded.map_or(Pointer::raw(address), |pointer| pointer.pointer()))
    }

    pub(super) fn store_pointer(&self, to: Pointer, value: Pointer) -> Result<(), Halt> {
        self.memory.borrow_mut().store(&Type::ptr(Type::U8), &Operand::Pointer(value), to, 1)
    }

    pub(super) fn allocate(&self, size: u64, align: u64) -> Result<Option<Pointer>, Halt> {
        let request = Request { kind: Kind::Heap, size, align, zeroed: false, site: Some(self.site) };
        self.memory.borrow_mut().allocate(request)
    }
}
