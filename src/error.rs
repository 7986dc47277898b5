//! What can go wrong, as data.

use std::fmt;
use std::io;
use std::path::PathBuf;

use runtime::trap::{Cause, Text};

use crate::{Diagnostic, Trap};

/// Why a module could not be loaded, compiled or called.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or library cannot be read.
    #[error("cannot read {}: {cause}", Text(&.path.to_string_lossy()))]
    Read {
        /// Its path.
        path: PathBuf,
        /// Why not.
        cause: io::Error,
    },
    /// The input is no valid module, or is past a limit.
    #[error("{0}")]
    Input(Box<Diagnostic>),
    /// A valid module cannot be compiled, or one of its imports cannot be resolved.
    #[error("{0}")]
    Compile(Box<Diagnostic>),
    /// The module has no such function or storage item.
    #[error("{0}")]
    NotFound(String),
    /// The host's types or values do not fit the module's, or the host asked for something impossible.
    #[error("{0}")]
    Mismatch(String),
    /// The host's access to a program's memory failed a check.
    #[error("cannot access the program's memory: {reason}")]
    Access {
        /// The kind of fault.
        cause: Cause,
        /// The fault in words.
        reason: String,
    },
    /// The program trapped.
    #[error(transparent)]
    Trap(#[from] Trap),
}

impl Error {
    /// The cause and the place of a fault in a module.
    pub fn diagnostic(&self) -> Option<&Diagnostic> {
        if let Error::Input(diagnostic) | Error::Compile(diagnostic) = self { Some(diagnostic) } else { None }
    }

    /// The trap, if the program trapped.
    pub fn trap(&self) -> Option<&Trap> {
        if let Error::Trap(trap) = self { Some(trap) } else { None }
    }

    pub(crate) fn from_backend(error: backend::Error, module: &ir::Module) -> Self {
        let place = error.location().and_then(|location| module.sources.resolve(location));
        Error::Compile(Diagnostic::new(error, place))
    }
}

/// Prints the message, so that `unwrap` and a failing `main` are readable.
impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{self}")
    }
}

impl From<ir::VerifyError> for Error {
    fn from(error: ir::VerifyError) -> Self {
        Error::Input(Diagnostic::new(error.message(), error.source_position()))
    }
}

impl From<ir::BuildError> for Error {
    fn from(error: ir::BuildError) -> Self {
        Error::Input(Diagnostic::new(error, None))
    }
}

#[cfg(feature = "c")]
impl From<frontend_c::Error> for Error {
    fn from(frontend_c::Error { file, line, column, message, source_line }: frontend_c::Error) -> Self {
        let mut diagnostic = Diagnostic::new(message, Some((&file, ir::Position { line, column })));
        diagnostic.excerpt = (!source_line.is_empty()).then(|| crate::Excerpt::new(&source_line, column));
        Error::Input(diagnostic)
    }
}
