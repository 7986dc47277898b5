//! What the reader reports.

use crate::{
    CallingConvention, LiteralError, NEWEST_TEXT_FORMAT, OLDEST_TEXT_FORMAT, Position, Type, VerifyErrorKind,
};

/// Why and where a text is not a module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{}: {kind}", .position.line, .position.column)]
pub struct ParseError {
    /// The token or instruction at fault.
    pub position: Position,
    /// The cause.
    pub kind: ParseErrorKind,
}

/// The cause of a [`ParseError`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
#[non_exhaustive]
pub enum ParseErrorKind {
    #[error("expected {expected}, found {found}")]
    Expected { expected: String, found: String },
    #[error("unknown {what} {found}")]
    Unknown { what: &'static str, found: String },
    #[error("unknown opcode `{found}`; did you mean `{nearest}`?")]
    MisspeltOpcode { found: String, nearest: &'static str },
    #[error("unsupported format_version {0}; expected {OLDEST_TEXT_FORMAT} to {NEWEST_TEXT_FORMAT}")]
    UnsupportedFormat(u64),
    #[error("unsupported semantics_version {0}; expected 1")]
    UnsupportedSemantics(u64),
    #[error("{construct} needs format_version {needed}, but this module has {stated}")]
    NeedsNewerFormat { construct: &'static str, needed: u32, stated: u32 },
    #[error("number is out of range")]
    NumberOutOfRange,
    #[error("string has no closing quote")]
    UnterminatedString,
    #[error("unknown or invalid escape in a string")]
    InvalidEscape,
    #[error("control character {0:?} in a string must be escaped")]
    UnescapedCharacter(char),
    #[error("`bytes` takes two hex digits for each byte")]
    InvalidBytes,
    #[error(transparent)]
    Literal(#[from] LiteralError),
    #[error("type mismatch: %v{number} is {actual}, not {stated}")]
    WrongOperandType { number: u32, actual: Type, stated: Type },
    #[error("the call says {stated}, but the callee's convention is {actual}")]
    WrongConvention { actual: CallingConvention, stated: CallingConvention },
    #[error("the body's name differs from the declared {0:?}")]
    WrongFunctionName(String),
    #[error("undefined {what} {sigil}{number}")]
    Undefined { what: &'static str, sigil: &'static str, number: u64 },
    #[error("an instruction follows the block's terminator")]
    AfterTerminator,
    #[error("a source_map line names the same thing as an earlier one")]
    MappedTwice,
    /// A rule of the verifier whose breach a module could not hold, or could not place.
    #[error(transparent)]
    Rule(#[from] VerifyErrorKind),
}

/// Boxed, so that success travels in registers.
pub(super) type Read<T = ()> = Result<T, Box<ParseError>>;

#[cold]
pub(super) fn error_at(position: Position, kind: impl Into<ParseErrorKind>) -> Box<ParseError> {
    Box::new(ParseError { position, kind: kind.into() })
}
