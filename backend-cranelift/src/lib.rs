//! Whale IR to x86-64 machine code, on Cranelift.
//!
//! This crate is a part of Whale's implementation: use it through the `whale` crate.

pub mod clif;
pub mod optimize;
pub mod parallel;
