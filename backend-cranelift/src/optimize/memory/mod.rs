//! Passes that prove checks of memory needless, or keep memory in registers.

mod alias;
pub mod forward;
mod guard;
pub mod hoist;
pub mod locals;
pub mod plain;
mod registers;
pub mod sink;
mod usage;
pub mod version;
mod zero;

/// The size of C's `errno`. No wider load reads it.
const ERRNO_BYTES: u8 = 4;

/// Which copies a local in registers may take part in. Only C can regain a pointer that travelled in pieces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Copies {
    /// Those of whole words among such locals.
    WholeWords,
    /// C: any among such locals. A callee's parameters may yet turn out to point to them.
    AmongLocals,
    /// C: also those from and to memory.
    All,
}
