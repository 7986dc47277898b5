//! What a routine reports when a check fails.

use super::{Cause, Reason};
use crate::memory::Pointer;

/// A failed check.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    /// Its kind.
    pub cause: Cause,
    /// The first uninitialised offset, the alignment, the invalid byte, or a raw address.
    pub(crate) operand: u64,
    /// The pointer at fault, moved to the address that was tried.
    pub(crate) pointer: Option<Pointer>,
}

pub type Outcome<T = ()> = Result<T, Fault>;

impl Fault {
    /// Memory ran out.
    pub const OUT_OF_MEMORY: Fault = Fault::new(Cause::OutOfMemory);

    /// One without details.
    pub const fn new(cause: Cause) -> Self {
        Fault { cause, operand: 0, pointer: None }
    }

    #[cold]
    pub(crate) fn at(cause: Cause, pointer: Pointer) -> Self {
        Fault { cause, operand: 0, pointer: Some(pointer) }
    }

    pub(crate) fn with(self, operand: u64) -> Self {
        Fault { operand, ..self }
    }

    /// Its cause, with the numbers in the message.
    pub fn reason(self) -> Reason<'static> {
        let operands = match (self.cause, self.pointer) {
            (Cause::Misaligned, Some(at)) => [at.address as u64, self.operand],
            _ => [self.operand, 0],
        };
        Reason { cause: self.cause, operands, text: "" }
    }
}
