//! A C front end for Whale IR, by way of TACKY.
//!
//! ```text
//! Source ─ preprocess ─ lex ─ parse ─ check ─ TACKY ─ lower ─ ir::Module
//! ```
//!
//! [`compile`] runs every stage. To stop earlier, call [`preprocess`] and then one of [`lex`], [`parse`],
//! [`validate`] and [`to_tacky`], each of which runs the stages up to its own.
//!
//! ```
//! use frontend_c::{Options, Source};
//!
//! let source = Source::new("answer.c", "int main(void) { return ~2; }");
//! let unit = frontend_c::preprocess(&source, &Options::default())?;
//! assert!(frontend_c::to_tacky(&unit)?.to_string().contains("Unary(Complement, Constant(2), Var(\"tmp.0\"))"));
//! # Ok::<(), frontend_c::Error>(())
//! ```

mod arch;
mod attributes;
mod check;
mod dialect;
mod error;
mod lex;
mod lower;
mod options;
mod parse;
mod preprocess;
mod scalar;
mod support;
pub mod tacky;

pub use check::Checked;
pub use error::{Error, Pos};
pub use lex::Tokens;
pub use lower::lower;
pub use options::{Language, Macro, Options, SymbolOptions, TypeOptions};
pub use parse::Ast;
pub use preprocess::{Preprocessed, Source, check_warnings, preprocess};

/// Compiles translation units into one module, which is not verified yet.
///
/// Each unit keeps its `static` names, and external names are joined as a linker would join them.
pub fn compile(sources: &[Source], options: &Options) -> Result<ir::Module, Error> {
    let programs = sources.iter().map(|source| to_tacky(&preprocess(source, options)?));
    lower(&programs.collect::<Result<Vec<_>, _>>()?)
}

/// Splits a unit into tokens.
pub fn lex(unit: &Preprocessed) -> Result<Tokens, Error> {
    lex::lex(unit).map_err(|fault| unit.explain(fault))
}

/// Lexes and parses a unit.
pub fn parse(unit: &Preprocessed) -> Result<Ast, Error> {
    parse::parse(lex(unit)?, unit).map_err(|fault| unit.explain(fault))
}

/// Parses a unit, resolves its names and checks its types.
pub fn validate(unit: &Preprocessed) -> Result<Checked, Error> {
    let ast = parse(unit)?;
    let checked = check::check(&ast).map_err(|fault| unit.explain(fault))?;
    Ok(Checked { names: ast.names, ..checked })
}

/// Validates a unit and translates what it exports, and all that this needs, to TACKY.
pub fn to_tacky(unit: &Preprocessed) -> Result<tacky::Program, Error> {
    tacky::generate(validate(unit)?, unit).map_err(|fault| unit.explain(fault))
}
