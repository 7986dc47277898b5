//! The AST as JSON, in formats 2 to 5.
//!
//! `serde_json` reads and writes the nodes through their derived code. Reading is strict, and gives each node its
//! line and column.
//!
//! ```
//! use ir::lower_ast::interchange::{decode, encode};
//!
//! let text = r#"{"format_version":2,"semantics_version":1,"features":[],"program":{"declarations":[],"globals":[],"functions":[]}}"#;
//! assert_eq!(encode(&decode(text)?)?, text);
//! # Ok::<(), ir::lower_ast::interchange::InterchangeError>(())
//! ```

mod context;
mod cursor;
mod envelope;
mod error;
mod nodes;
mod path;
mod refusal;
mod strict;

use std::ops::RangeInclusive;

pub(super) use context::{interned, native_list, or_default, start};
pub use error::{InterchangeError, InterchangeErrorKind};
pub use path::path_at;

use super::ast::Program;
use super::node::with_stack;
use crate::Position;

/// The values of `format_version` that can be read.
pub const FORMATS: RangeInclusive<u64> = 2..=5;

/// The one name that `features` may hold.
pub const NATIVE: &str = "native";

/// The most bytes that [`decode`] takes: 8 MiB.
pub const DEFAULT_MAX_INPUT_BYTES: usize = 8 << 20;

/// Reads a program from at most [`DEFAULT_MAX_INPUT_BYTES`] of JSON. A leading byte order mark is skipped.
pub fn decode(source: &str) -> Result<Program, InterchangeError> {
    decode_with_limit(source, DEFAULT_MAX_INPUT_BYTES)
}

/// Like [`decode`], for at most `max_bytes`.
pub fn decode_with_limit(source: &str, max_bytes: usize) -> Result<Program, InterchangeError> {
    if source.len() > max_bytes {
        return Err(*error::fault(Position::default(), InterchangeErrorKind::TooLarge(max_bytes)));
    }
    with_stack(|| envelope::read(source)).map_err(|error| InterchangeError {
        path: path_at(source, error.position).unwrap_or_default(),
        ..*error
    })
}

/// Writes a program as compact JSON, in the oldest format that holds it.
///
/// Fails for a tree that [`decode`] would refuse, such as one with a 24-bit integer.
pub fn encode(program: &Program) -> Result<String, InterchangeError> {
    with_stack(|| envelope::write(program)).map_err(|error| *error)
}
