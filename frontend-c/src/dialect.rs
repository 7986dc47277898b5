//! Which extensions of ISO C a unit may use: all, unless `-pedantic-errors` is given.

use std::ops::Range;

use crate::error::{Fault, Result};
use crate::parse::ast::Basic;
use crate::{Options, Pos, TypeOptions};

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
    /// The standard that the unit is held to, if any.
    enforced: Option<Standard>,
    /// The text of system headers and the operands of `__extension__`, which no standard binds.
    pub exempt: Vec<Range<Pos>>,
}

impl Dialect {
    pub fn new(options: &Options) -> Self {
        let standard = match options.standard.as_deref() {
            Some("c89" | "c90" | "gnu89" | "gnu90" | "iso9899:1990" | "iso9899:199409") => Standard::C90,
            Some("c2x" | "c23" | "gnu2x" | "gnu23") => Standard::C23,
            _ => Standard::C17,
        };
        Dialect {
            types: options.types,
            enforced: options.pedantic_errors.then_some(standard),
            exempt: Vec::new(),
        }
    }

    /// The type `char`.
    pub fn char(&self) -> Basic {
        if self.types.unsigned_char { Basic::CharWithoutSign } else { Basic::Char }
    }

    /// Judges something that gcc accepts and no standard does.
    pub fn extension<M: Into<String>>(&self, pos: Pos, message: impl FnOnce() -> M) -> Result<()> {
        if self.enforced.is_none() || self.exempt.iter().rev().any(|range| range.contains(&pos)) {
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
        if self.enforced == Some(standard) { Ok(()) } else { self.extension(pos, message) }
    }
}
