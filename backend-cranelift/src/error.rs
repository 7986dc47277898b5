//! Why a verified module could not be compiled or loaded.

use cranelift_module::ModuleError;
use ir::Location;
use runtime::trap::Text;

/// Why a verified module could not be compiled or loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Nothing provides an import that the program can reach.
    #[error("unresolved import \"{:#}\"", Text(.symbol))]
    UnresolvedImport {
        /// Its link name.
        symbol: String,
        /// Its declaration.
        location: Location,
    },
    /// In the JIT, only another program can provide thread-local storage.
    #[error("the JIT does not support thread-local storage that a library defines: \"{:#}\"", Text(.symbol))]
    ThreadLocalImport {
        /// Its link name.
        symbol: String,
        /// Its declaration.
        location: Location,
    },
    /// What provides an import has another type.
    #[error("import \"{:#}\" is declared as {declared}, but is provided as {provided}", Text(.symbol))]
    ImportMismatch {
        /// Its link name.
        symbol: String,
        /// The type that the module expects.
        declared: String,
        /// The type that was found.
        provided: String,
        /// Its declaration.
        location: Location,
    },
    /// A symbol cannot be exported.
    #[error("cannot export \"{:#}\": {problem}", Text(.symbol))]
    BadExport {
        /// The symbol.
        symbol: String,
        /// Why not.
        problem: &'static str,
    },
    /// A function or storage item is beyond what can be compiled.
    #[error("\"{:#}\" exceeds the limit on {what}", Text(.name))]
    Limit {
        /// Its name.
        name: String,
        /// The limit.
        what: &'static str,
        /// Its definition.
        location: Location,
    },
    /// A storage item lies in a section such as `.init_array`, in a program that is no object.
    #[error("\"{:#}\" is in a section whose pointers only the system's loader calls", Text(.name))]
    LoaderSection {
        /// Its name.
        name: String,
        /// Its definition.
        location: Location,
    },
    /// Two linked programs export what an import names.
    #[error("two linked programs export {symbol:?}")]
    AmbiguousImport {
        /// The link name.
        symbol: String,
        /// The import.
        location: Location,
    },
    /// Code cannot tell two instances apart if they may exchange pointers.
    #[error("two instances of one program cannot be linked with each other, nor both be given memory of C's")]
    SharedCode,
    /// The system has no memory for the program's code or storage.
    #[error("out of memory while loading the program")]
    OutOfMemory,
    /// A program whose exports are imported is in the middle of a call on this thread.
    #[error("a program cannot be linked to while it is running")]
    LinkedWhileRunning,
    /// `perf` is recording, and the file for its names is not ours to write.
    #[error("cannot write the map for perf: {0}")]
    PerfMap(std::io::Error),
    /// A fault of the compiler itself.
    #[error("internal compiler error: {0}")]
    Internal(String),
}

impl Error {
    /// The place in the module that the error is about.
    pub fn location(&self) -> Option<Location> {
        match self {
            Error::UnresolvedImport { location, .. }
            | Error::ThreadLocalImport { location, .. }
            | Error::ImportMismatch { location, .. }
            | Error::AmbiguousImport { location, .. }
            | Error::LoaderSection { location, .. }
            | Error::Limit { location, .. } => Some(*location),
            _ => None,
        }
    }

    pub(crate) fn internal(cause: impl std::fmt::Display) -> Self {
        Error::Internal(cause.to_string())
    }

    pub(crate) fn limit(function: &ir::FunctionDeclaration, what: &'static str) -> Self {
        Error::Limit { name: function.name.clone(), what, location: function.location }
    }
}

impl From<ModuleError> for Error {
    fn from(error: ModuleError) -> Self {
        if let ModuleError::Allocation { .. } = error { Error::OutOfMemory } else { Error::internal(error) }
    }
}
