//! Module items other than function bodies.

use super::Reader;
use super::error::{ParseErrorKind as Kind, Read, error_at};
use super::interner::TypeKey;
use super::link::{MapLine, MapTarget};
use crate::text::decode_hex;
use crate::text::format::Feature;
use crate::verify::rules;
use crate::{
    FunctionDeclaration, FunctionId, Global, Id, Initializer, Location, Mapped, Origin, Piece, Position,
    SourceFile, SourceFileId, Span, Storage, StorageId,
};

impl Reader<'_> {
    pub(super) fn item(&mut self) -> Read {
        let (offset, location) = (self.scan.offset(), self.location());
        let (position, word) = (location.position, self.scan.word());
        match word {
            "storage" => self.require(Feature::STORAGE, position)?,
            "source_file" | "original" | "source_map" => self.require(Feature::SOURCES, position)?,
            _ => {}
        }
        match word {
            "fn" => self.function(location),
            "declare" => self.declaration(location),
            "global" => self.global(location),
            "storage" => self.storage(location),
            "source_file" => self.source_file(position),
            "original" => self.original(position),
            "source_map" => self.source_map(position),
            _ => Err(self.scan.unknown(offset, "module item")),
        }
    }

    fn declaration(&mut self, location: Location) -> Read {
        let (number, name) = (self.scan.id("@f")?, self.scan.string()?);
        self.scan.mark(":")?;
        let signature = self.signature()?;
        let (linkage, link_name, linking) = self.linkage()?;
        let declared = FunctionDeclaration { number, name, signature, linkage, link_name, linking, location };
        self.links.functions.define(number, self.module.declarations.push(declared), location.position)
    }

    /// `: T =`
    pub(super) fn defined_type(&mut self) -> Read<TypeKey> {
        self.enclosed(":", "=", Self::ty)
    }

    fn global(&mut self, location: Location) -> Read {
        let (number, name) = match self.is_implicit() {
            true => (None, self.scan.raw_name("@", ':')?),
            false => (Some(self.scan.id("@g")?), self.scan.string()?),
        };
        let ty = self.defined_type()?;
        self.scan.keyword("const")?;
        let (value, align) = (self.typed_literal(ty)?, self.align()?);
        let number = match number {
            Some(number) => number,
            None => self.scan.attribute("id").and_then(|()| self.scan.id("@g"))?,
        };
        self.scan.attribute("init_expr")?;
        let tree = self.tree(false)?;
        self.require(Feature::of_tree(&tree), location.position)?;
        let id = self.module.globals.push(Global { number, name, value, align, tree, location });
        self.links.data.define(number, Mapped::Global(id), location.position)
    }

    fn storage(&mut self, location: Location) -> Read {
        let (number, name, ty) = (self.scan.id("@g")?, self.scan.string()?, self.defined_type()?);
        let thread_local = self.scan.eat_keyword("thread_local");
        if thread_local {
            self.require(Feature::THREAD_LOCAL, location.position)?;
        }
        let offset = self.scan.offset();
        let initializer = match self.scan.word() {
            "uninitialized" => Initializer::Uninitialized,
            "value" => Initializer::Value(self.typed_literal(ty)?),
            "imported" => Initializer::Imported,
            "image" => Initializer::Image(self.list("[", "]", Self::piece)?),
            _ => return Err(self.scan.unknown(offset, "initialiser")),
        };
        self.require(Feature::of_initializer(&initializer), location.position)?;
        let align = self.align()?;
        self.scan.attribute("access")?;
        let readonly = self.scan.choice("access", |word| match word {
            "readonly" => Some(true),
            "readwrite" => Some(false),
            _ => None,
        })?;
        let (linkage, link_name, linking) = self.linkage()?;
        let ty = self.types[ty].clone();
        let item = Storage {
            number,
            name,
            ty,
            initializer,
            align,
            readonly,
            thread_local,
            linkage,
            link_name,
            linking,
            location,
        };
        self.links.data.define(number, Mapped::Storage(self.module.storage.push(item)), location.position)
    }

    fn piece(&mut self) -> Read<(u64, Piece)> {
        let at = self.scan.number()?;
        self.scan.mark(":")?;
        let offset = self.scan.offset();
        let piece = match self.scan.word() {
            "bytes" => {
                let bytes = decode_hex(&self.scan.string()?);
                Piece::Bytes(bytes.ok_or_else(|| self.scan.error(offset, Kind::InvalidBytes))?)
            }
            "address" => {
                let target = StorageId::from_raw(self.scan.id("@g")?);
                if self.scan.eat_keyword("-") {
                    Piece::Address(target, self.scan.number::<u64>()?.wrapping_neg())
                } else {
                    self.scan.keyword("+")?;
                    Piece::Address(target, self.scan.number()?)
                }
            }
            "function" => Piece::Function(FunctionId::from_raw(self.scan.id("@f")?)),
            _ => return Err(self.scan.unknown(offset, "image piece")),
        };
        Ok((at, piece))
    }

    fn source_file(&mut self, position: Position) -> Read {
        let (number, path) = (self.scan.id("@s")?, self.scan.string()?);
        rules::source_path(&path).map_err(|kind| error_at(position, kind))?;
        self.links.files.define(number, self.module.sources.files.push(SourceFile { number, path }), position)
    }

    fn original(&mut self, position: Position) -> Read {
        let number = self.scan.number()?;
        let mut span = None;
        if !self.scan.eat_keyword("none") {
            let file = SourceFileId::from_raw(self.scan.id("@s")?);
            let stated = Span { file, start: self.coordinates()?, end: self.coordinates()? };
            rules::span(number, stated).map_err(|kind| error_at(position, kind))?;
            span = Some(stated);
        }
        self.links.origin_positions.push(position);
        self.links.origins.define(number, self.module.sources.origins.push(Origin { number, span }), position)
    }

    fn coordinates(&mut self) -> Read<Position> {
        Ok(Position { line: self.scan.number()?, column: self.scan.number()? })
    }

    fn source_map(&mut self, position: Position) -> Read {
        let offset = self.scan.offset();
        let target = match self.scan.word() {
            "global" => MapTarget::Data(self.scan.id("@g")?),
            word @ ("instruction" | "terminator") => MapTarget::Code {
                function: self.scan.id("@f")?,
                block: self.scan.id("%b")?,
                index: if word == "instruction" { Some(self.scan.number()?) } else { None },
            },
            _ => return Err(self.scan.unknown(offset, "source_map target")),
        };
        self.links.map_lines.push(MapLine { target, origin: self.scan.number()?, position });
        Ok(())
    }
}
