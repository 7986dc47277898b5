//! The reference interpreter of Whale IR.
//!
//! It is the plain statement of what a verified module means, and the native engines are tested against it.
//! It therefore shares no arithmetic and no memory model with them, and prefers clarity to speed.

#![forbid(unsafe_code)]

mod access;
mod extended;
mod float;
mod host;
mod instance;
mod integer;
mod library;
mod limits;
mod machine;
mod memory;
mod stop;

pub use access::{Fault, HostMemory};
pub use host::*;
pub use instance::*;
pub use library::implements;
pub use limits::*;
pub use stop::{AllocationDetail, Budget, Error, Reason, Stop, Trap};
