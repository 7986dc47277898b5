//! Whale IR to x86-64 machine code, on Cranelift.
//!
//! Each function is translated to Cranelift IR, optimised, expanded and compiled; the code is linked into an
//! image, which [`jit`] loads and [`object`] writes out. `pipeline.rs` shows the order.
//!
//! This crate is a part of Whale's implementation: use it through the `whale` crate.

mod abi;
mod arch;
mod clif;
mod code;
mod compile;
mod debug;
mod error;
mod expand;
pub mod jit;
mod link;
mod listing;
pub mod object;
mod optimize;
mod options;
mod parallel;
mod pass;
mod pipeline;
mod translate;
mod unit;

pub use arch::Cpu;
pub use error::Error;
pub use link::place;
pub use listing::{Stage, listing};
pub use options::Options;
pub use pipeline::Pass;
pub use unit::reachable;
