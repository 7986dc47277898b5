//! Rules that a node keeps whatever surrounds it. The decoder applies them to text, and lowering to trees
//! that were built in Rust.

use rustc_hash::FxHashSet;

use super::ast::{Annotation, Literal, Name};
use super::wording::Quoted;
use crate::{Constant, LiteralError, MAX_TYPE_DEPTH, Type};

/// How deep statements and expressions may nest. The statements of a function's body are at depth 1.
pub const MAX_DEPTH: u32 = 10_000;

/// A fault in a single node.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Malformed {
    /// Statements and expressions nest deeper than [`MAX_DEPTH`].
    #[error("statements and expressions nest deeper than the limit of {MAX_DEPTH}")]
    TooDeep,
    /// A type nests deeper than [`MAX_TYPE_DEPTH`].
    #[error("a type nests deeper than the limit of {MAX_TYPE_DEPTH}")]
    TypeTooDeep,
    /// No integer type has this width.
    #[error("unsupported integer width {0}; expected 1, 8, 16, 32, 64 or 128 bits")]
    IntegerWidth(u32),
    /// No float type has this width.
    #[error("unsupported float width {0}; expected 16, 32 or 64 bits")]
    FloatWidth(u32),
    /// The value of an integer literal is misspelt.
    #[error("invalid integer literal {}: expected decimal digits, after a `-` only if signed", Quoted(.0))]
    IntegerSpelling(Name),
    /// The value of a float literal, which needs this many digits, is misspelt.
    #[error("invalid float literal {}: expected its bits as `0x` and {} hex digits", Quoted(.0), .1)]
    FloatSpelling(Name, u32),
    /// The text of a `Bytes` is misspelt.
    #[error("invalid bytes: expected two hex digits for each")]
    BytesSpelling,
    /// Two annotations have this id.
    #[error("duplicate annotation id {0}")]
    DuplicateAnnotation(u64),
    /// The span of the annotation with this id has this defect.
    #[error("invalid source of annotation {0}: {1}")]
    Span(u64, &'static str),
}

/// How many nodes and types enclose the one at hand.
#[derive(Default)]
pub(super) struct Depth {
    pub nodes: u32,
    pub types: u32,
}

impl Depth {
    pub fn check(&self) -> Result<(), Malformed> {
        match self {
            _ if self.nodes > MAX_DEPTH => Err(Malformed::TooDeep),
            _ if self.types > MAX_TYPE_DEPTH => Err(Malformed::TypeTooDeep),
            _ => Ok(()),
        }
    }
}

pub(super) fn integer_type(bits: u32, signed: bool) -> Result<Type, Malformed> {
    Type::int(bits, signed).ok_or(Malformed::IntegerWidth(bits))
}

pub(super) fn float_type(bits: u32) -> Result<Type, Malformed> {
    Type::float(bits).or((bits == 80).then_some(Type::F80)).ok_or(Malformed::FloatWidth(bits))
}

/// The value of a literal, or else the type that cannot hold it and its digits.
pub(super) fn literal_value(literal: &Literal) -> Result<Result<Constant, (Type, &Name)>, Malformed> {
    let (ty, text) = match *literal {
        Literal::Bool(value) => return Ok(Ok(value.into())),
        Literal::Int { bits, signed, ref value } => (integer_type(bits, signed)?, value),
        Literal::Float { bits, ref value } => (float_type(bits)?, value),
    };
    match Constant::parse(ty, text) {
        Ok(value) => Ok(Ok(value)),
        Err(LiteralError::OutOfRange(ty)) => Ok(Err((ty, text))),
        Err(LiteralError::NotFloat(digits)) => Err(Malformed::FloatSpelling(text.clone(), digits)),
        Err(_) => Err(Malformed::IntegerSpelling(text.clone())),
    }
}

pub(super) fn bytes_value(digits: &str) -> Result<Vec<u8>, Malformed> {
    crate::text::decode_hex(digits).ok_or(Malformed::BytesSpelling)
}

/// The annotations of a program that were seen so far.
#[derive(Default)]
pub(super) struct Annotations(FxHashSet<u64>);

impl Annotations {
    pub fn admit(&mut self, annotation: &Annotation) -> Result<(), Malformed> {
        if !self.0.insert(annotation.id) {
            return Err(Malformed::DuplicateAnnotation(annotation.id));
        }
        let Some(span) = &annotation.source else { return Ok(()) };
        let defect = if span.file.is_empty() || span.file.contains('\0') {
            "the file name is empty or holds NUL"
        } else if [span.line, span.column, span.end_line, span.end_column].contains(&0) {
            "lines and columns start at 1"
        } else if (span.end_line, span.end_column) < (span.line, span.column) {
            "it ends before it starts"
        } else {
            return Ok(());
        };
        Err(Malformed::Span(annotation.id, defect))
    }
}
