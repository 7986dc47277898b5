//! Passes that reshape loops.

pub mod recurrence;
pub mod rotate;
pub mod vectorize;
