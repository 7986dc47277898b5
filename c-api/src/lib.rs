//! Whale for C. `include/whale.h` is generated from this crate.
//!
//! # Safety
//! Each pointer that a function is given is null or valid for the call, and a handle is not used once it is freed.
#![allow(clippy::missing_safety_doc, reason = "one rule, above, serves all")]

mod border;
mod compiler;
mod error;
mod memory;
mod module;
mod program;
mod value;

pub use {compiler::*, error::*, memory::*, module::*, program::*, value::*};
