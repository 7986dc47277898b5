//! Tracked memory.
//!
//! A [`Pointer`] is an address and an [`Authority`], which names a [`Descriptor`] and its generation.
//! Generated code decides the common cases from the descriptor's limits. Whatever they do not allow comes
//! here, where every check is made again, in the order that the IR defines.

mod access;
mod aggregate;
mod arena;
mod border;
mod cells;
mod collect;
mod copy;
mod descriptor;
mod function;
mod heap;
mod host;
mod index;
mod locals;
mod parcel;
mod pattern;
mod pointer;
mod replace;
mod resize;
mod state;
#[cfg(test)]
mod tests;

pub use access::OffsetTerm;
pub use aggregate::{Shape, ShapeKind};
pub(crate) use arena::{Arena, FreeLists};
pub use descriptor::Descriptor;
pub use function::CallbackPool;
pub(crate) use index::Index;
pub use parcel::Parcel;
pub use pointer::{Authority, Pointer};
