//! The compilation unit that is being written.

use cranelift_codegen::gimli::write::{
    AttributeValue as Value, DwarfUnit, FileId, LineProgram, LineString, UnitEntryId,
};
use cranelift_codegen::gimli::{self, DwAt, DwTag, Encoding, Format};
use ir::{Description, FunctionId, Location, Position, SourceTypeId, Type, VerifiedModule};
use rustc_hash::FxHashMap;

use super::section::{function_address, without_nul};
use crate::code::Image;

const ENCODING: Encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 5 };
/// The same input gives the same bytes in any folder, so paths count from the debugger's own.
const DIRECTORY: &str = ".";

/// A type as a debugger shows it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Shown {
    Ir(Type),
    /// What a function pointer of this IR type points to.
    Callee(Type),
    Source(SourceTypeId),
}

#[derive(Default)]
pub(super) struct Types {
    pub entries: FxHashMap<Shown, UnitEntryId>,
    /// The entries that are referred to and not yet written. Types may be deep, and may form cycles.
    pub pending: Vec<(Shown, UnitEntryId)>,
}

pub(super) struct Writer<'a> {
    pub module: &'a VerifiedModule,
    pub dwarf: DwarfUnit,
    pub root: UnitEntryId,
    pub types: Types,
    pub descriptions: FxHashMap<FunctionId, &'a Description>,
    /// The entry that all inlined copies of a function refer to.
    pub originals: FxHashMap<FunctionId, UnitEntryId>,
    files: FxHashMap<&'a str, FileId>,
}

impl<'a> Writer<'a> {
    pub fn new(module: &'a VerifiedModule, image: &Image) -> Self {
        // A header's functions come before those of the file that includes it, but are seldom external.
        let external = module.functions.iter().find(|it| module.declarations[it.id].link_name.is_some());
        let first = external.or(module.functions.first()).and_then(|it| module.sources.resolve(it.location));
        let name = first.map(|(file, _)| file).or(module.sources.input.as_deref()).unwrap_or("<input>");
        let mut dwarf = DwarfUnit::new(ENCODING);
        let [directory, file] = ["", name].map(|path| LineString::String(without_nul(path)));
        dwarf.unit.line_program = LineProgram::new(ENCODING, Default::default(), directory, None, file, None);
        let mut writer = Writer {
            module,
            root: dwarf.unit.root(),
            dwarf,
            types: Types::default(),
            descriptions: module.descriptions.functions.iter().map(|(id, it)| (*id, it)).collect(),
            originals: FxHashMap::default(),
            files: FxHashMap::default(),
        };
        let root = writer.root;
        writer.set_text(root, gimli::DW_AT_producer, concat!("Whale ", env!("CARGO_PKG_VERSION")));
        writer.set(root, gimli::DW_AT_language, Value::Language(gimli::DW_LANG_C11));
        writer.set_text(root, gimli::DW_AT_name, name);
        writer.set_text(root, gimli::DW_AT_comp_dir, DIRECTORY);
        // A module places functions in their order.
        if let Some((_, last)) = image.functions.last() {
            let end = function_address(image.functions.len() - 1, last.end());
            writer.set(root, gimli::DW_AT_low_pc, Value::Address(function_address(0, 0)));
            writer.set(root, gimli::DW_AT_high_pc, Value::Address(end));
        }
        writer
    }

    pub fn add(&mut self, parent: UnitEntryId, tag: DwTag) -> UnitEntryId {
        self.dwarf.unit.add(parent, tag)
    }

    pub fn set(&mut self, entry: UnitEntryId, name: DwAt, value: Value) {
        self.dwarf.unit.get_mut(entry).set(name, value);
    }

    pub fn set_text(&mut self, entry: UnitEntryId, name: DwAt, text: &str) {
        self.set(entry, name, Value::String(without_nul(text)));
    }

    pub fn set_flag(&mut self, entry: UnitEntryId, name: DwAt, is_set: bool) {
        if is_set {
            self.set(entry, name, Value::FlagPresent);
        }
    }

    /// Sets a pair of attributes for a file and a line.
    pub fn set_place(&mut self, entry: UnitEntryId, [file_name, line_name]: [DwAt; 2], location: Location) {
        if let Some((file, position)) = self.resolve(location) {
            self.set(entry, file_name, Value::FileIndex(Some(file)));
            self.set(entry, line_name, Value::Udata(position.line.into()));
        }
    }

    pub fn resolve(&mut self, location: Location) -> Option<(FileId, Position)> {
        let (path, position) = self.module.sources.resolve(location)?;
        let lines = &mut self.dwarf.unit.line_program;
        let add = || lines.add_file(LineString::String(without_nul(path)), lines.default_directory(), None);
        Some((*self.files.entry(path).or_insert_with(add), position))
    }
}
