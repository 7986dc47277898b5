//! A C front end for Whale IR, by way of TACKY.
//!
//! ```text
//! Source ─ preprocess ─ lex ─ parse ─ check ─ TACKY ─ lower ─ ir::Module
//! ```
//!
//! [`compile`] runs every stage. To stop earlier, call [`preprocess`] and then one of [`lex`], [`parse`],
//! [`validate`] and [`to_tacky`], each of which runs the stages up to its own.
#![allow(dead_code, unused_imports, unused_macros, reason = "the stages after preprocessing come next")]

mod error;
mod options;
mod preprocess;

pub use error::Error;
pub use options::{Dialect, Macro, Options};
pub use preprocess::{Pos, Preprocessed, Source, preprocess};

/// The three-address code between C and Whale IR.
pub mod tacky {
    /// One translation unit.
    pub struct Program(());

    impl std::fmt::Display for Program {
        fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result {
            Ok(())
        }
    }
}

/// The tokens of a unit.
pub struct Tokens(());
/// The syntax of a unit.
pub struct Ast(());
/// A unit whose names and types are checked.
pub struct Checked(());

/// Compiles translation units into one module, which is not verified yet.
///
/// Each unit keeps its `static` names, and external names are joined as a linker would join them.
pub fn compile(sources: &[Source], options: &Options) -> Result<ir::Module, Error> {
    let programs = sources.iter().map(|source| to_tacky(&preprocess(source, options)?));
    lower(&programs.collect::<Result<Vec<_>, _>>()?)
}

/// Splits a unit into tokens.
pub fn lex(unit: &Preprocessed) -> Result<Tokens, Error> {
    Err(unit.explain(error::Fault::new(Pos::default(), "this stage is not written yet")))
}

/// Lexes and parses a unit.
pub fn parse(unit: &Preprocessed) -> Result<Ast, Error> {
    Err(unit.explain(error::Fault::new(Pos::default(), "this stage is not written yet")))
}

/// Parses a unit, resolves its names and checks its types.
pub fn validate(unit: &Preprocessed) -> Result<Checked, Error> {
    Err(unit.explain(error::Fault::new(Pos::default(), "this stage is not written yet")))
}

/// Validates a unit and translates it to TACKY.
pub fn to_tacky(unit: &Preprocessed) -> Result<tacky::Program, Error> {
    Err(unit.explain(error::Fault::new(Pos::default(), "this stage is not written yet")))
}

/// Joins units into one module.
pub fn lower(_: &[tacky::Program]) -> Result<ir::Module, Error> {
    let message = "this stage is not written yet".into();
    Err(Error { file: String::new(), line: 1, column: 1, message, source_line: String::new() })
}
