//! Cranelift IR as translation writes it, optimisation keeps it and expansion reads it.
//!
//! - `bool`, `i1` and `u1` are an `i8` that holds 0 or 1, and `f16` is an `i16`. A pointer is two `i64`
//!   values, its address and its authority; an aggregate is a pointer to a local that holds it.
//! - Every check is one opaque instruction: `trap`, `trapz`, `trapnz`, or a call of an [`Intrinsic`]. Plain
//!   `load`s and `store`s of numbers follow their checks and must not move above them. Likewise a division, or a
//!   conversion of a float to an integer, follows its `trapz`. A `load` without `notrap` is volatile.
//! - The source location of a check or call is a [`Mark`], which gives its site and why it traps.
//! - `fadd`, `fsub`, `fmul`, `fdiv`, `fma`, `fmin`, `fmax`, `fpromote` and `fdemote` may give any NaN; expansion
//!   makes it the canonical one wherever its bits can be seen. Every other instruction keeps or defines all bits.

pub mod analysis;
mod body;
mod callee;
pub mod edit;
mod effects;
mod emit;
mod header;
mod mark;
mod offset;
mod operation;
mod pointer;
mod role;
mod symbol;
#[cfg(test)]
pub(crate) mod testing;
mod verify;

pub use body::{Body, DebugVariable, Tables};
pub use callee::{Callee, Intrinsic, RangeUse, ThreadItem, access_results};
pub use effects::{Effects, LARGEST_MOVABLE_LOCAL, Loss, Need, Writes};
pub use emit::{Cursorlike, Emitter};
pub use header::HeaderAddress;
pub use mark::{Mark, MarkId, StaticFault};
pub use offset::OffsetTerm;
pub use operation::{Operation, Word};
pub use pointer::{Pointer, Step};
pub use role::{NOWHERE, Role, TRAP};
pub use runtime::memory::{Access, AccessKind, OnUnset};
pub use symbol::{Helper, Library, Symbol, VariadicCall, signature_hash};
pub use verify::verify;

/// The size of a type that a verified module gives to a value.
pub fn size_of(ty: &ir::Type) -> u64 {
    ty.layout().map_or(0, |layout| layout.size)
}
