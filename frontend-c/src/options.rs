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
    /// `-pedantic-errors`: refuse what gcc accepts only as an extension of the standard.
    pub pedantic_errors: bool,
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
