//! Why a program was refused.

/// A place in a [`crate::Preprocessed`] unit: the offset of a byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pos(pub(crate) u32);

impl Pos {
    /// Past the end of any unit.
    pub(crate) const END: Pos = Pos(u32::MAX);
}

/// A refused program. It displays as `FILE:LINE:COLUMN: MESSAGE`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}:{column}: {message}")]
pub struct Error {
    /// The file that holds the fault, which may be a header.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column in Unicode scalars, from 1.
    pub column: u32,
    /// The cause.
    pub message: String,
    /// The text of that line without its line break; empty if the file cannot be read.
    pub source_line: String,
}

/// An [`Error`] whose place has not been looked up yet.
#[derive(Debug)]
pub(crate) struct Fault {
    pub pos: Pos,
    pub message: Box<str>,
}

pub(crate) type Result<T> = std::result::Result<T, Fault>;

impl Fault {
    pub fn new(pos: Pos, message: impl Into<String>) -> Self {
        Fault { pos, message: message.into().into() }
    }

    /// Refuses a part of C that Whale leaves out.
    pub fn unsupported(pos: Pos, feature: &str) -> Self {
        Fault::new(pos, format!("Whale does not support {feature}"))
    }
}

/// Returns a [`Fault`] with a formatted message.
macro_rules! fail {
    ($pos:expr, $($message:tt)*) => {
        return Err($crate::error::Fault::new($pos, format!($($message)*)))
    };
}
pub(crate) use fail;
