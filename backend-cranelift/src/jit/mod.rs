//! Programs in this process.
//!
//! All of this is safe but for [`Imports::addresses`] and [`ForeignAddress::new`]: without those, a program
//! can reach only its own memory, what it is lent, and closures that take and give numbers.

mod call;
mod compile;
mod group;
mod host;
mod imports;
mod library;
mod load;
mod memory;
mod program;
mod slots;
mod stubs;
mod words;

pub use call::{Argument, Entry, ForeignAddress, Handle, Interrupt, Returned, Stop};
pub use compile::self_contained;
pub use host::{Callback, HostFunction};
pub use imports::Imports;
pub use library::math_function;
pub use program::{Limits, Misuse, Program};
