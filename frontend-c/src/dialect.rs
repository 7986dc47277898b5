//! Which edition of C a unit is in, and which extensions it may use: all, unless `-pedantic-errors` is given.

use std::ops::Range;

use crate::error::{Fault, Result};
use crate::parse::ast::Basic;
use crate::{Options, Pos, SymbolOptions, TypeOptions};

/// The editions of ISO C that differ in what this front end refuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standard {
    C90,
    C17,
    C23,
}

#[derive(Clone, Debug)]
pub(crate) struct Dialect {
    pub types: TypeOptions,
    pub standard: Standard,
    /// Whether `-std=` names ISO's edition, and not GNU's.
    is_iso: bool,
    /// Whether the unit is held to its standard.
    is_enforced: bool,
    /// The text of system headers and the operands of `__extension__`, which no standard binds.
    pub exempt: Vec<Range<Pos>>,
    /// Whether functions may change the rounding mode or test the exception flags.
    pub fenv_access: bool,
    pub symbols: SymbolOptions,
}

impl Dialect {
    pub fn new(options: &Options) -> Self {
        let standard = match options.standard.as_deref() {
            Some("c89" | "c90" | "gnu89" | "gnu90" | "iso9899:1990" | "iso9899:199409") => Standard::C90,
            Some("c2x" | "c23" | "gnu2x" | "gnu23") => Standard::C23,
            _ => Standard::C17,
        };
        let is_iso = options.standard.as_ref().is_some_and(|name| !name.starts_with("gnu"));
        let gnu89_inline = options.symbols.gnu89_inline || standard == Standard::C90;
        Dialect {
            types: options.types,
            symbols: SymbolOptions { gnu89_inline, ..options.symbols },
            standard,
            is_iso,
            is_enforced: options.pedantic_errors,
            exempt: Vec::new(),
            fenv_access: options.rounding_math,
        }
    }

    /// Whether a spelling of a keyword is one here, and not an identifier.
    pub fn reserves(&self, word: &str) -> bool {
        match word {
            "alignas" | "alignof" | "bool" | "constexpr" | "false" | "nullptr" | "static_assert"
            | "thread_local" | "true" | "typeof_unqual" => self.standard == Standard::C23,
            "typeof" => self.standard == Standard::C23 || !self.is_iso,
            "asm" => !self.is_iso,
            "inline" => self.standard != Standard::C90 || !self.is_iso,
            "restrict" => self.standard != Standard::C90,
            _ => true,
        }
    }

    /// The type `char`.
    pub fn char(&self) -> Basic {
        if self.types.unsigned_char { Basic::CharWithoutSign } else { Basic::Char }
    }

    /// Judges something that gcc accepts and no standard does.
    pub fn extension<M: Into<String>>(&self, pos: Pos, message: impl FnOnce() -> M) -> Result<()> {
        if !self.is_enforced || self.exempt.iter().rev().any(|range| range.contains(&pos)) {
            return Ok(());
        }
        Err(Fault::new(pos, message()))
    }

    /// Judges something that is an extension in every standard but one.
    pub fn only_in<M: Into<String>>(
        &self,
        standard: Standard,
        pos: Pos,
        message: impl FnOnce() -> M,
    ) -> Result<()> {
        if self.standard == standard { Ok(()) } else { self.extension(pos, message) }
    }
}
