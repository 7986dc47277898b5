//! A broken rule with its place in a module.

use std::fmt;

use super::VerifyErrorKind;
use crate::{FunctionId, GlobalId, Location, Module, Position, Site, StorageId};

/// A broken rule and its place. It prints as the cause, the place in the module, and that in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyError {
    /// The rule.
    pub kind: VerifyErrorKind,
    /// The function at fault, if it is one.
    pub function: Option<FunctionId>,
    /// The instruction or terminator at fault, if it is one.
    pub site: Option<Site>,
    /// Where the part at fault came from.
    pub location: Location,
    names: Box<Names>,
}

/// What is kept of the module, which the error may outlive.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Names {
    place: Option<String>,
    source: Option<(String, Position)>,
}

/// The part of a module that an error blames.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Module,
    Global(GlobalId),
    Storage(StorageId),
    Function(FunctionId),
    /// With the number of the site's block.
    Site(Site, u32),
}

impl Place {
    fn describe(self, module: &Module) -> Option<String> {
        Some(match self {
            Place::Module => return None,
            Place::Global(id) => {
                let global = module.globals.get(id)?;
                format!("in global @g{} {:?}", global.number, global.name)
            }
            Place::Storage(id) => {
                let storage = module.storage.get(id)?;
                format!("in storage @g{} {:?}", storage.number, storage.name)
            }
            Place::Function(id) => {
                let function = module.declarations.get(id)?;
                format!("in function @f{} {:?}", function.number, function.name)
            }
            Place::Site(site, block) => {
                let function = Place::Function(site.function).describe(module)?;
                format!("{function} at %b{block} instruction {}", site.index)
            }
        })
    }
}

impl VerifyError {
    #[cold]
    pub(super) fn new(module: &Module, kind: VerifyErrorKind, place: Place, location: Location) -> Self {
        let (function, site) = match place {
            Place::Function(id) => (Some(id), None),
            Place::Site(site, _) => (Some(site.function), Some(site)),
            Place::Module | Place::Global(_) | Place::Storage(_) => (None, None),
        };
        let source = module.sources.resolve(location).map(|(file, position)| (file.to_owned(), position));
        let names = Box::new(Names { place: place.describe(module), source });
        VerifyError { kind, function, site, location, names }
    }

    /// The file and position of [`Self::location`], as [`crate::Sources::resolve`] gave them.
    pub fn source_position(&self) -> Option<(&str, Position)> {
        self.names.source.as_ref().map(|(file, position)| (file.as_str(), *position))
    }

    /// The cause and the place in the module, for a report that shows the source in its own way.
    pub fn message(&self) -> String {
        match &self.names.place {
            Some(place) => format!("{} ({place})", self.kind),
            None => self.kind.to_string(),
        }
    }
}

impl fmt::Display for VerifyError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message())?;
        self.source_position().map_or(Ok(()), |(file, Position { line, column })| {
            write!(out, " at {}:{line}:{column}", file.escape_debug())
        })
    }
}

impl std::error::Error for VerifyError {}
