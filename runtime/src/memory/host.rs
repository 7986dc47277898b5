//! What a host in Rust does with a program's tracked memory.

use super::header::flag;
use super::{Authority, Pointer};
use crate::Context;
use crate::trap::Cause;

impl Context {
    /// Checks that the host may read `len` bytes.
    pub fn check_host_read(&self, from: Pointer, len: usize) -> Result<(), Cause> {
        from.check_read(len).map_err(|fault| fault.cause)
    }

    /// Checks and records that the host writes `len` bytes.
    pub fn check_host_write(&self, to: Pointer, len: usize) -> Result<(), Cause> {
        if len == 0 { Ok(()) } else { to.check_write(len).map_err(|fault| fault.cause) }
    }

    /// Keeps an allocation from being collected, since the host holds a pointer to it.
    pub fn pin(&self, authority: Authority) {
        authority.allocation().inspect(|header| _ = header.set(flag::ESCAPED));
    }

    /// The bytes that the heap may still take.
    #[inline]
    pub fn heap_budget(&self) -> isize {
        self.heap_usage().budget.get()
    }

    /// The heap blocks made in this context, less those freed in it.
    #[inline]
    pub fn heap_blocks(&self) -> isize {
        self.heap_usage().blocks.get()
    }
}
