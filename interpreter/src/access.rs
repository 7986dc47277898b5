//! A host's checked way into an instance's memory.

use ir::{Site, Type};

use crate::memory::{Kind, Operand, Place, Pointer, Request, Use};
use crate::stop::Halt;
use crate::{Instance, PointerValue, Reason};

/// Why the host could not reach memory, or makes its caller trap.
#[derive(Debug)]
pub struct Fault(pub(crate) Halt);

impl Fault {
    /// The reason of the trap. A budget that has run out counts as a lack of memory.
    pub fn reason(&self) -> &Reason {
        if let Halt::Trap(reason, _) = &self.0 { reason } else { &Reason::OutOfMemory }
    }
}

impl<T: Into<Halt>> From<T> for Fault {
    fn from(halt: T) -> Self {
        Fault(halt.into())
    }
}

/// The memory of an instance.
#[derive(Clone, Copy)]
pub struct HostMemory<'a>(pub(crate) &'a Instance);

impl Instance {
    /// Its memory, for the host.
    pub fn host_memory(&self) -> HostMemory<'_> {
        HostMemory(self)
    }
}

impl HostMemory<'_> {
    pub(crate) fn value(self, pointer: Pointer) -> PointerValue {
        PointerValue { instance: self.0.id, pointer }
    }

    pub(crate) fn admit(self, value: PointerValue) -> Pointer {
        if value.instance == self.0.id { value.pointer } else { value.pointer.dangling() }
    }

    /// `None` for no bytes, which any pointer has.
    fn access(self, at: PointerValue, len: usize, purpose: Use) -> Result<Option<Place>, Halt> {
        (len != 0).then(|| self.0.memory.borrow().access(self.admit(at), len as u64, 1, purpose)).transpose()
    }

    /// Checks that bytes may be read, or also written, whether they have a value or not.
    pub fn check_bounds(self, at: PointerValue, len: usize, writes: bool) -> Result<(), Fault> {
        Ok(self.access(at, len, if writes { Use::Write } else { Use::Read }).map(drop)?)
    }

    /// Checks that bytes have a value.
    pub fn check_set(self, at: PointerValue, len: usize) -> Result<(), Fault> {
        let Some(place) = self.access(at, len, Use::Read)? else { return Ok(()) };
        let memory = self.0.memory.borrow();
        match (place.offset..place.offset + len).find(|&at| memory.bytes(place.base).get(at).is_none()) {
            Some(unset) => Err(memory.fault_at(Reason::Uninitialized(unset as u64), place).into()),
            None => Ok(()),
        }
    }

    /// Copies bytes out. Those without a value are zero.
    pub fn read(self, from: PointerValue, to: &mut [u8]) -> Result<(), Fault> {
        if let Some(Place { base, offset }) = self.access(from, to.len(), Use::Read)? {
            let memory = self.0.memory.borrow();
            (offset..).zip(to).for_each(|(at, byte)| *byte = memory.bytes(base).get(at).unwrap_or(0));
        }
        Ok(())
    }

    /// Copies numbers in.
    pub fn write(self, to: PointerValue, bytes: &[u8]) -> Result<(), Fault> {
        if let Some(Place { base, offset }) = self.access(to, bytes.len(), Use::Write)? {
            self.0.memory.borrow_mut().bytes_mut(base).write(offset, bytes);
        }
        Ok(())
    }

    /// The length of a string that ends with NUL.
    pub fn text_len(self, text: PointerValue) -> Result<usize, Fault> {
        let (memory, text) = (self.0.memory.borrow(), self.admit(text));
        let mut len = 0;
        while memory.byte(text, len, false)? != 0 {
            len += 1;
        }
        Ok(len as usize)
    }

    /// Loads a pointer.
    pub fn read_pointer(self, from: PointerValue) -> Result<PointerValue, Fault> {
        Ok(self.value(self.0.memory.borrow().load(&Type::ptr(Type::U8), self.admit(from), 1)?.pointer()))
    }

    /// Stores a pointer.
    pub fn write_pointer(self, to: PointerValue, value: PointerValue) -> Result<(), Fault> {
        let value = Operand::Pointer(self.admit(value));
        Ok(self.0.memory.borrow_mut().store(&Type::ptr(Type::U8), &value, self.admit(to), 1)?)
    }

    /// A heap block without a value.
    pub fn allocate(self, size: usize) -> Result<PointerValue, Fault> {
        Ok(self.value(self.allocate_as(Kind::Heap, size as u64, None)?))
    }

    pub(crate) fn allocate_as(self, kind: Kind, size: u64, site: Option<Site>) -> Result<Pointer, Halt> {
        let request = Request { kind, size, align: 16, zeroed: false, site };
        Ok(self.0.memory.borrow_mut().allocate(request)?.ok_or(Reason::OutOfMemory)?)
    }

    /// Frees a heap block, or nothing for null.
    pub fn free(self, block: PointerValue) -> Result<(), Fault> {
        Ok(self.0.memory.borrow_mut().free_block(self.admit(block), None)?)
    }
}
