//! Traps, tracked memory and arithmetic for compiled Whale programs.
//!
//! The JIT links this crate, and every object file carries a copy of it. It needs only the C library.
//! Generated code keeps a [`Context`] in a register and calls [`Routine`]s. A routine records a fault and
//! returns; the stub that called it raises the trap, so no trap jumps over a Rust frame.
//!
//! This crate is a part of Whale's implementation: use it through the `whale` crate.

#![cfg_attr(not(test), no_std)]

#[macro_use]
mod arch;
mod arithmetic;
mod context;
mod entry;
mod image;
mod leaks;
mod libc;
mod library;
mod list;
mod lock;
pub mod memory;
mod owned;
mod pages;
mod printed;
mod routine;
#[cfg(standalone)]
mod share;
mod sparse;
mod stack;
mod thread;
pub mod trap;
mod word;

pub use arch::x87::relation;
pub use arch::{Registers, callback_entry, first_call_entry, host_entry};
pub use context::{Constants, Context, Domain};
pub use entry::{HostCall, HostTarget, enter};
pub use image::{ImageHeader, PointerCell};
pub use memory::statics::StaticItem;
pub use owned::OwnedContext;
pub use printed::{Printed, PrintedKind};
pub use routine::{Linkage, Routine};
pub use stack::Stack;

/// This crate as one relocatable ELF object, which defines the symbol of each [`Routine`].
#[cfg(not(standalone))]
pub static OBJECT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/whale_runtime.o"));

#[cfg(standalone)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    libc::abort()
}
