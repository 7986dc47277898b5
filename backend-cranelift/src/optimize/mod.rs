//! Our own passes over Cranelift IR, which run before Cranelift's.
//!
//! No pass changes a result, a side effect, or the reason, site and order of traps.

pub mod branches;
pub mod calls;
pub mod codegen_prepare;
pub mod halves;
pub mod loops;
pub mod memory;
pub mod simplify;
#[cfg(test)]
mod tests;
