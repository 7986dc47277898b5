//! What passes between Rust and a program.

mod argument;
mod host;
mod scalar;
mod typed;
mod value;

pub(crate) use argument::holds;
pub use argument::{Argument, Pointer};
pub(crate) use host::for_interpreter;
pub use host::{Callback, HostFunction, IntoHostFunction};
pub use scalar::{F16, F80, I1, Plain, Scalar, U1};
pub(crate) use scalar::{bytes_of, bytes_of_mut};
pub(crate) use typed::{Arguments, Outcome};
pub use typed::{Param, Params, Return};
pub use value::Value;

/// Keeps other crates from implementing the traits of this module, on which soundness rests.
pub trait Sealed {}
