//! Whale IR: types, builder, verifier, text format and AST lowering.
//!
//! This crate does no I/O and depends on no other part of Whale.

mod builder;
mod constant;
mod description;
pub mod fold;
mod instruction;
mod layout;
pub mod library;
mod linking;
pub mod lower_ast;
mod module;
mod partial;
mod scoped;
mod source;
mod table;
mod text;
mod types;
mod verify;

pub use builder::*;
pub use constant::*;
pub use description::*;
pub use instruction::*;
pub use layout::*;
pub use library::{LibraryFunction, TrackedImport};
pub use linking::*;
pub use module::*;
#[doc(hidden)]
pub use scoped::ScopedMap;
pub use source::*;
pub use table::*;
pub use text::*;
pub use types::*;
pub use verify::*;
