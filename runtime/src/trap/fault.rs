//! What a routine reports when a check fails.

use super::Cause;
use crate::memory::Pointer;

/// A failed check.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub cause: Cause,
    /// The first uninitialised offset, the alignment, the invalid byte, or a raw address.
    pub operand: u64,
    /// The pointer at fault, moved to the address that was tried.
    pub pointer: Option<Pointer>,
}

pub type Outcome<T = ()> = Result<T, Fault>;

impl Fault {
    pub const OUT_OF_MEMORY: Fault = Fault::new(Cause::OutOfMemory);

    pub const fn new(cause: Cause) -> Self {
        Fault { cause, operand: 0, pointer: None }
    }

    #[cold]
    pub fn at(cause: Cause, pointer: Pointer) -> Self {
        Fault { cause, operand: 0, pointer: Some(pointer) }
    }

    pub fn with(self, operand: u64) -> Self {
        Fault { operand, ..self }
    }
}
