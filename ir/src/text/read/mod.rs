//! The reader: one pass over the text, then one over the module to resolve references.
//!
//! Items and blocks may be named before they are defined, so until [`link`] (for blocks, until the end of
//! their function) an id holds the number that the text gave.

mod constants;
mod error;
mod function;
mod instruction;
mod interner;
mod items;
mod link;
mod linkage;
mod locals;
mod scanner;
mod types;

pub use error::{ParseError, ParseErrorKind};

use self::error::{Read, error_at};
use self::interner::Types;
use self::link::Links;
use self::locals::Locals;
use self::scanner::Scanner;
use super::format::{Feature, NEWEST_TEXT_FORMAT, OLDEST_TEXT_FORMAT};
use crate::verify::rules;
use crate::{DataLayout, Endian, Location, Module, Position};

/// A module that was read from text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parsed {
    /// The module, not yet verified. Each [`Location::position`] in it is a place in the text.
    pub module: Module,
    /// The format that the text stated.
    pub format_version: u32,
}

/// Reads text IR in any format.
pub fn parse_module(text: &str) -> Result<Parsed, ParseError> {
    let reader = Reader {
        scan: Scanner::new(text),
        format: NEWEST_TEXT_FORMAT,
        module: Module::new("", DataLayout::default_64bit_le()),
        types: Types::new(),
        links: Links::default(),
        locals: Locals::default(),
    };
    reader.module().map_err(|error| *error)
}

struct Reader<'t> {
    scan: Scanner<'t>,
    format: u32,
    module: Module,
    types: Types,
    links: Links,
    locals: Locals,
}

impl Reader<'_> {
    fn module(mut self) -> Read<Parsed> {
        self.scan.keyword("module")?;
        self.scan.mark("{")?;
        self.versions()?;
        self.target()?;
        while !self.scan.eat("}") {
            self.item()?;
        }
        if !self.scan.at_end() {
            return Err(self.scan.expected("the end of the input after the module"));
        }
        self.links.resolve(&mut self.module, &self.types)?;
        for item in self.module.storage.entries() {
            self.require(Feature::of_targets(&self.module, item), item.location.position)?;
        }
        Ok(Parsed { module: self.module, format_version: self.format })
    }

    fn versions(&mut self) -> Read {
        self.scan.keyword("format_version")?;
        let (offset, format) = (self.scan.offset(), self.scan.number::<u64>()?);
        let known = (OLDEST_TEXT_FORMAT..=NEWEST_TEXT_FORMAT).find(|&known| u64::from(known) == format);
        self.format =
            known.ok_or_else(|| self.scan.error(offset, ParseErrorKind::UnsupportedFormat(format)))?;
        self.scan.raw_strings = self.is_implicit();

        self.scan.keyword("semantics_version")?;
        match (self.scan.offset(), self.scan.number()?) {
            (_, 1) => Ok(()),
            (offset, other) => Err(self.scan.error(offset, ParseErrorKind::UnsupportedSemantics(other))),
        }
    }

    fn target(&mut self) -> Read {
        self.scan.keyword("target")?;
        let offset = self.scan.offset();
        self.module.target = self.scan.string()?;
        rules::target(&self.module.target).map_err(|kind| self.scan.error(offset, kind))?;

        let offset = self.scan.offset();
        self.scan.keyword("datalayout")?;
        self.module.data_layout = self.enclosed("{", "}", |Reader { scan, .. }| {
            scan.keyword("ptr")?;
            scan.mark("=")?;
            let ptr_bits = scan.number()?;
            scan.attribute("endian")?;
            scan.mark("=")?;
            Ok(DataLayout { ptr_bits, endian: scan.choice("byte order", Endian::from_word)? })
        })?;
        rules::data_layout(self.module.data_layout).map_err(|kind| self.scan.error(offset, kind))?;

        let position = self.scan.position();
        if self.scan.eat_keyword("extension") {
            self.require(Feature::C_EXTENSION, position)?;
            self.module.c_extension = true;
            self.module.native = self
                .scan
                .choice("extension", |word| matches!(word, "c" | "native").then_some(word != "c"))?;
            if self.module.native {
                self.require(Feature::NATIVE, position)?;
            }
        }
        Ok(())
    }

    /// Whether names go unquoted, and block and parameter numbers unsaid.
    fn is_implicit(&self) -> bool {
        self.format == OLDEST_TEXT_FORMAT
    }

    /// The location of the next token.
    fn location(&mut self) -> Location {
        Location { position: self.scan.position(), origin: None }
    }

    #[inline]
    fn require(&self, feature: Feature, position: Position) -> Read {
        let Feature { since: needed, name: construct } = feature;
        if needed <= self.format {
            return Ok(());
        }
        Err(error_at(position, ParseErrorKind::NeedsNewerFormat { construct, needed, stated: self.format }))
    }

    #[inline]
    fn enclosed<T>(&mut self, open: &str, close: &str, inner: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        self.scan.mark(open)?;
        let inner = inner(self)?;
        self.scan.mark(close).map(|()| inner)
    }

    /// Reads zero or more items, with commas between them.
    fn list<T>(&mut self, open: &str, close: &str, item: impl FnMut(&mut Self) -> Read<T>) -> Read<Vec<T>> {
        self.enclosed(open, close, |reader| {
            if reader.scan.at(close) { Ok(Vec::new()) } else { reader.separated(item) }
        })
    }

    /// Reads one or more items, with commas between them.
    fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Read<T>) -> Read<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.scan.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// `, align A`
    fn align(&mut self) -> Read<u32> {
        self.scan.attribute("align")?;
        self.scan.number()
    }
}
