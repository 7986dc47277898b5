//! Pointers that the host keeps.

use std::fmt;
use std::sync::Arc;

use backend::jit::{ForeignAddress, Handle};
use interpreter::PointerValue;

/// A data or function pointer of a program, with its authority.
///
/// The host may pass it back, or look through it with [`crate::Program::read`] and its kin. Every use is checked
/// as any other pointer's is, so one whose target has ended fails.
#[derive(Clone)]
pub struct Pointer(pub(crate) Target);

#[derive(Clone)]
pub(crate) enum Target {
    Null,
    Foreign(ForeignAddress),
    Native(Arc<Handle>),
    Interpreted(PointerValue),
}

impl Pointer {
    /// The null pointer.
    pub const NULL: Pointer = Pointer(Target::Null);

    /// A pointer into memory that Whale does not track, such as C's. Only compiled code can use it.
    ///
    /// # Safety
    /// Accesses through it are checked only for null. Every program that gets it must keep within what is
    /// valid there, as C code would have to, and so must the host's reads and writes through it.
    pub unsafe fn foreign<T>(address: *mut T) -> Self {
        // SAFETY: as promised by the caller.
        Pointer(Target::Foreign(unsafe { ForeignAddress::new(address.expose_provenance()) })).or_null()
    }

    /// The address. The interpreter invents its own.
    pub fn address(&self) -> usize {
        match &self.0 {
            Target::Null => 0,
            Target::Foreign(foreign) => foreign.address(),
            Target::Native(handle) => handle.address(),
            Target::Interpreted(pointer) => pointer.address() as usize,
        }
    }

    /// Whether the address is 0.
    pub fn is_null(&self) -> bool {
        self.address() == 0
    }

    /// A pointer with the same authority, so many bytes further on. Null stays null.
    #[must_use]
    pub fn offset(&self, bytes: isize) -> Self {
        Pointer(match &self.0 {
            Target::Null => Target::Null,
            Target::Foreign(foreign) => Target::Foreign(foreign.moved(bytes as usize)),
            Target::Native(handle) => Target::Native(Arc::new(handle.moved(bytes as usize))),
            Target::Interpreted(pointer) => Target::Interpreted(pointer.moved(bytes as u64)),
        })
    }

    pub(crate) fn native(handle: Handle) -> Self {
        Pointer(Target::Native(Arc::new(handle))).or_null()
    }

    pub(crate) fn interpreted(pointer: PointerValue) -> Self {
        Pointer(Target::Interpreted(pointer)).or_null()
    }

    /// `None` if it leads to real memory.
    pub(crate) fn for_interpreter(&self) -> Option<PointerValue> {
        match self.0 {
            Target::Null => Some(PointerValue::NULL),
            Target::Interpreted(pointer) => Some(pointer),
            Target::Foreign(_) | Target::Native(_) => None,
        }
    }

    fn or_null(self) -> Self {
        if self.is_null() { Pointer::NULL } else { self }
    }
}

/// Pointers are equal if their addresses are.
impl PartialEq for Pointer {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

impl Eq for Pointer {}

impl fmt::Debug for Pointer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Pointer({:#x})", self.address())
    }
}
