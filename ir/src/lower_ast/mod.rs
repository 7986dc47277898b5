//! The AST: its nodes ([`ast`]), its JSON form ([`interchange`]), and its lowering to IR ([`lower`]).

pub mod ast;
pub mod interchange;
mod lowering;
mod native;
mod node;
mod well_formed;
mod wording;

pub use lowering::{LowerError, LowerErrorKind, lower};
pub use well_formed::{MAX_DEPTH, Malformed};
pub use wording::nearest;
