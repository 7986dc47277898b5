//! Tracked memory.
//!
//! A [`Pointer`] is an address and an [`Authority`], which names a [`Header`] and its generation. The header
//! leads to two planes that run beside the allocation's bytes: one holds each byte's [`state`], the other the
//! authority of each stored pointer. Generated code decides loads and stores from these. What it refuses comes
//! here, where every check is made again, in the order that the IR defines.

mod access;
mod aggregate;
mod alloca;
mod atomic;
mod border;
mod collect;
mod copy;
mod expose;
mod freed;
mod function;
mod guess;
mod header;
mod heap;
mod holds;
pub mod homes;
mod host;
mod index;
mod leaks;
mod locals;
mod pack;
mod pieces;
mod planes;
mod pointer;
mod pool;
mod prefetch;
mod recent;
mod regions;
mod register_copy;
mod resize;
pub mod state;
pub(crate) mod statics;
mod strided;
#[cfg(test)]
mod tests;
mod thread_locals;
mod usage;

pub use access::{Access, AccessKind, Intent, OffsetTerm, OnUnset};
pub use aggregate::{Shape, ShapeKind};
pub use copy::SmallCopy;
pub(crate) use expose::Exposure;
pub(crate) use freed::{FreeLog, History};
pub use function::CallbackPool;
pub(crate) use guess::Quarantine;
#[cfg(standalone)]
pub(crate) use header::{FOREIGN, NONE};
pub use header::{Header, flag};
pub(crate) use index::Index;
pub(crate) use leaks::each_leak;
pub use locals::{ALIGN as LOCAL_ALIGN, Local, Locals};
pub use pointer::{Authority, Pointer};
pub(crate) use pool::Pool;
pub use recent::Recent;
pub use register_copy::RegisterCopy;
pub use thread_locals::{ThreadCopy, ThreadLocals};
pub(crate) use usage::HeapUsage;
