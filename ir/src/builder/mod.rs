//! Building modules from Rust.
//!
//! A call that returns a `Result` changes nothing when it is refused. Any other call accepts what it is
//! given, and its misuse comes back from [`crate::verify_module`].

mod function;
mod instructions;
mod module;

pub use function::{FunctionBuilder, OpenScope};
pub use module::ModuleBuilder;

/// Why the builder refused a call: the rule that the module would have broken.
pub type BuildError = crate::VerifyErrorKind;
