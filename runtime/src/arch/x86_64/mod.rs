//! x86-64 Linux. Generated code keeps its context in `r15`, and its frames linked through `rbp`.

#[macro_use]
mod assembly;
mod entry;
mod instructions;
mod layout;
mod psabi;
#[macro_use]
mod stubs;
mod tls;
pub mod x87;

pub use self::{entry::*, instructions::*, layout::*, psabi::*, stubs::*, tls::*};
