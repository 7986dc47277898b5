//! Seeded random programs for testing the engines against each other.
//!
//! A generated module verifies, each of its calls ends, and nothing that a call does depends on an address.
//! Every engine must therefore give the same result, the same side effects and the same trap.

mod body;
mod dice;
mod exhaustive;
mod mutate;
mod peer;
mod shrink;
mod world;

use ir::{Constant, Module};

pub use exhaustive::all_byte_pairs;
pub use mutate::mutate;
pub use peer::{MODEL_PREFIX, PEER_SOURCE, is_model, without_models};
pub use shrink::shrink;
pub use world::generate;

/// The import `sysv64 (u64) -> void` through which a program has side effects.
pub const OBSERVE: &str = "observe";

/// What a module may contain.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether pointers are values that may escape and be misused, and whether the C extension occurs.
    pub memory: bool,
}

/// A module and the calls to make.
#[derive(Clone, Debug)]
pub struct Case {
    /// Its link names hold the seed, so that many modules can be linked together.
    pub module: Module,
    /// Each starts from fresh storage.
    pub calls: Vec<Call>,
    /// To be made after each of `calls`, even after a trap: it observes what is left in storage.
    pub report: Option<Call>,
}

/// A call of an exported `sysv64` function that takes and gives only what C has a type for.
#[derive(Clone, Debug)]
pub struct Call {
    /// The function's name, which is also its link name.
    pub entry: String,
    /// Its arguments.
    pub arguments: Vec<Constant>,
}
