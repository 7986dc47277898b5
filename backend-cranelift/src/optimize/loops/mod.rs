//! Passes that reshape loops.

pub mod rotate;
