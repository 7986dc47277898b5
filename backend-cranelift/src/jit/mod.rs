//! Programs in this process.
//!
//! All of this is safe but for [`Imports::addresses`] and [`ForeignAddress::new`]: without those, a program
//! can reach only its own memory, what it is lent, and closures.

mod arena;
mod call;
mod code;
mod compile;
mod group;
mod host;
mod imports;
mod late;
mod library;
mod loaded;
mod memory;
mod on_demand;
mod program;
mod slots;
mod statics;
mod stubs;
mod thread;
mod words;

pub use call::{Argument, Entry, Interrupt, Stop};
pub use compile::self_contained;
pub use host::{Call, Callback, Failure, Host};
pub use imports::Imports;
pub use late::LateFunction;
pub use library::math_function;
pub use memory::{ForeignAddress, Handle, Memory, Place};
pub use program::{Limits, Misuse, Program};
pub use words::Numbers;
