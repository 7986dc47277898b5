//! Why a text is not an AST, or an AST has no text.

use std::fmt;

use crate::Position;
use crate::lower_ast::Malformed;
use crate::lower_ast::wording::{Quoted, hint};

/// A refusal to decode or encode. It prints as its cause, followed by its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InterchangeError {
    /// The cause, which prints as one line.
    pub kind: InterchangeErrorKind,
    /// The place in the text; line 0 if there is none.
    pub position: Position,
    /// The way to that place, such as `$.program.functions[0].body`; empty if there is none.
    pub path: String,
}

/// The cause of an [`InterchangeError`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InterchangeErrorKind {
    /// The text is longer than this many bytes.
    #[error("the input is larger than the limit of {0} bytes")]
    TooLarge(usize),
    /// The text stops early.
    #[error("unexpected end of input")]
    UnexpectedEnd,
    /// The text is not JSON.
    #[error("invalid JSON: {0}")]
    Syntax(&'static str),
    /// A value is of the wrong sort.
    #[error("expected {expected}, found {found}")]
    Expected {
        /// What belongs there.
        expected: &'static str,
        /// What stands there.
        found: String,
    },
    /// An object has this key twice.
    #[error("duplicate key {}", Quoted(.0))]
    DuplicateKey(String),
    /// An object lacks this key.
    #[error("missing key `{0}`")]
    MissingKey(&'static str),
    /// A key or variant has a name that the format lacks.
    #[error("unknown {what} {}{}", Quoted(name), alternatives(suggestion, expected))]
    Unknown {
        /// `key`, or the sort of variant.
        what: &'static str,
        /// The name as written.
        name: String,
        /// The names that are allowed there.
        expected: &'static [&'static str],
        /// The nearest of them, if one is near.
        suggestion: Option<&'static str>,
    },
    /// This variant carries data, and is written as a plain string.
    #[error("`{0}` carries data: write it as {{\"{0}\": ...}}")]
    MissingData(&'static str),
    /// The `format_version` is none that can be read.
    #[error("unsupported AST format_version {0}; expected 2, 3, 4 or 5")]
    FormatVersion(u64),
    /// The `semantics_version` is not 1.
    #[error("unsupported AST semantics_version {0}; expected 1")]
    SemanticsVersion(u64),
    /// `features` holds this name.
    #[error("unsupported AST feature {}; the only one is `native`", Quoted(.0))]
    Feature(String),
    /// The program lacks the `native` feature, which has this.
    #[error("{0} needs the `native` feature: write \"features\": [\"native\"]")]
    NeedsNative(&'static str),
    /// A node is newer than the stated format.
    #[error("format_version is {stated}, but `{node}` nodes require AST format {required}")]
    NewerNode {
        /// The node's variant or operator.
        node: &'static str,
        /// The `format_version` of the text.
        stated: u64,
        /// The format that brought the node.
        required: u64,
    },
    /// A node breaks a rule of its own.
    #[error(transparent)]
    Malformed(#[from] Malformed),
}

fn alternatives(suggestion: &Option<&str>, expected: &[&str]) -> String {
    match suggestion {
        Some(_) => hint(suggestion),
        None => format!("; expected one of {}", expected.join(", ")),
    }
}

impl fmt::Display for InterchangeError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.kind)?;
        if self.position.line != 0 {
            write!(out, " (line {}, column {}", self.position.line, self.position.column)?;
            write!(out, "{}{})", if self.path.is_empty() { "" } else { ", at " }, self.path)?;
        }
        Ok(())
    }
}

impl std::error::Error for InterchangeError {}

/// Errors are boxed on their way up, so that results stay small where nothing fails.
pub(super) type Fallible<T> = Result<T, Box<InterchangeError>>;

#[cold]
pub(super) fn fault(position: Position, kind: impl Into<InterchangeErrorKind>) -> Box<InterchangeError> {
    Box::new(InterchangeError { kind: kind.into(), position, path: String::new() })
}
