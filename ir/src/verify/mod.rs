//! The rules that a module must keep before an engine may run it.

mod verified;

pub use verified::*;
