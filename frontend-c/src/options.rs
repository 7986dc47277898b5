//! What a C compiler's flags say to the front end.

use std::ffi::OsString;
use std::path::PathBuf;

/// How to preprocess and read a unit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// `-I`, in order.
    pub include_dirs: Vec<PathBuf>,
    /// `-D` and `-U`, in order.
    pub macros: Vec<Macro>,
    /// What follows `-std=`.
    pub standard: Option<String>,
    /// `-fpermissive`: read every unit as [`Dialect::Traditional`].
    pub permissive: bool,
    /// `-fzero-unset`: every function reads bytes that were never written as zeros.
    pub zero_unset: bool,
    /// Further arguments of `cc -E`, such as `-include`, `-isystem` or `-MD`.
    pub preprocessor_arguments: Vec<OsString>,
}

/// A macro given on the command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Macro {
    /// `-D`, with `NAME` or `NAME=VALUE`.
    Define(String),
    /// `-U`, with a name.
    Undefine(String),
}

/// Which breaches of C17's constraints are accepted. No valid C17 program depends on it.
///
/// The options give the least dialect of a unit, and what the unit itself uses may raise it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dialect {
    /// None of them.
    Iso,
    /// GNU's relaxations, such as arithmetic on `void *`, empty structs, implicit `int` and assignment between
    /// pointers to different types.
    Gnu,
    /// Also calls of functions that the unit never declares, and conversions between integers and pointers without a cast.
    Traditional,
}

impl Options {
    pub(crate) fn dialect(&self) -> Dialect {
        match self.standard.as_deref() {
            _ if self.permissive => Dialect::Traditional,
            Some("c89" | "c90" | "gnu89" | "gnu90" | "iso9899:1990") => Dialect::Traditional,
            Some(standard) if standard.starts_with("gnu") => Dialect::Gnu,
            _ => Dialect::Iso,
        }
    }
}
