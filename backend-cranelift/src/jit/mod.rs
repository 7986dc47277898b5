//! Programs in this process.
//!
//! All of this is safe but for [`Imports::addresses`] and [`ForeignAddress::new`]: without those, a program
//! can reach only its own memory, what it is lent, and closures that take and give numbers.

mod call;
mod group;
mod host;
mod imports;
mod load;
mod program;
mod slots;
mod words;

pub use call::{Argument, Entry, ForeignAddress, Handle, Interrupt, Misuse, Returned, Stop};
pub use host::{Callback, HostFunction};
pub use imports::{Imports, math_function};
pub use program::{Limits, Program};
