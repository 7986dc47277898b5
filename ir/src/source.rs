//! Where the parts of a module came from.

use crate::{BlockId, FunctionId, GlobalId, OriginId, SourceFileId, StorageId, Table};

/// A module's source records.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sources {
    /// The name of the JSON or text file that the module was read from, to which each
    /// [`Location::position`] refers.
    pub input: Option<String>,
    /// The files of the source language.
    pub files: Table<SourceFileId, SourceFile>,
    /// The nodes of the source program.
    pub origins: Table<OriginId, Origin>,
    /// The order in which text IR lists its `source_map` lines. Mapped parts that are missing here follow,
    /// in the order of their origins.
    pub map_order: Vec<Mapped>,
}

/// A part of a module that a `source_map` line can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mapped {
    /// An instruction or terminator.
    Site(Site),
    /// A `global`.
    Global(GlobalId),
    /// A `storage` item.
    Storage(StorageId),
}

/// A `source_file` record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// The `N` of `@sN`.
    pub number: u32,
    /// Its path, which is never opened by this crate.
    pub path: String,
}

/// An `original` record: one node of the source program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The `N` of `@nN`, which the front end chose.
    pub number: u64,
    /// Its text, if it has any.
    pub span: Option<Span>,
}

/// A stretch of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    /// The file.
    pub file: SourceFileId,
    /// The first character.
    pub start: Position,
    /// Just past the last character.
    pub end: Position,
}

/// A line and a column in Unicode scalars, both from 1. The default, line 0, is nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// The line.
    pub line: u32,
    /// The column.
    pub column: u32,
}

/// Where an item, instruction or terminator came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// Its place in [`Sources::input`].
    pub position: Position,
    /// The source node that it is mapped to.
    pub origin: Option<OriginId>,
}

/// An instruction or terminator of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// The function.
    pub function: FunctionId,
    /// The block.
    pub block: BlockId,
    /// The position in the block, counting phis; the terminator comes last.
    pub index: u32,
}

impl Sources {
    /// The file and position to show a user: in the source program if known, else in the input.
    pub fn resolve(&self, location: Location) -> Option<(&str, Position)> {
        match location.origin.and_then(|origin| self.origins.get(origin)?.span) {
            Some(span) => Some((&self.files.get(span.file)?.path, span.start)),
            None if location.position.line == 0 => None,
            None => Some((self.input.as_deref().unwrap_or("<input>"), location.position)),
        }
    }
}
