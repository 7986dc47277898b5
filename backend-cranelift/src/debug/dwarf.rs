//! DWARF 5 for an image, as one compilation unit.

use cranelift_codegen::gimli::write::{
    AttributeValue as Value, DwarfUnit, Expression, FileId, LineProgram, LineString, Sections, UnitEntryId,
};
use cranelift_codegen::gimli::{self, DwAt, DwTag, Encoding, Format};
use ir::{Description, FunctionId, Initializer, Linkage, Location, Position, VerifiedModule};
use rustc_hash::FxHashMap;

use super::section::{Recorder, Section, storage_address, text_address};
use super::types::{Shown, Types};
use super::without_nul;
use crate::Error;
use crate::clif::Symbol;
use crate::link::Image;
use crate::unit::Unit;

const ENCODING: Encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 5 };
/// The same input gives the same bytes in any folder, so paths count from the debugger's own.
const DIRECTORY: &str = ".";

/// Nothing, unless the options ask for it.
pub fn dwarf(unit: &Unit, image: &Image) -> Result<Vec<Section>, Error> {
    if !unit.options.debug {
        return Ok(Vec::new());
    }
    let (mut writer, mut owners) = (Writer::new(&unit.module, image.code_end()), FxHashMap::default());
    for piece in &image.pieces {
        let (Symbol::Function(id) | Symbol::CEntry(id) | Symbol::Main(id)) = piece.symbol else { continue };
        match unit.module.body(id) {
            Some(body) if piece.door.is_some() => _ = owners.insert(id, writer.function(piece, body)),
            Some(body) => writer.entry_lines(piece, body),
            None => {}
        }
    }
    writer.storage(unit, &owners);
    writer.constants();
    writer.finish_types();

    let (mut recorders, mut sections) = (Sections::new(Recorder::new()), Vec::new());
    writer.dwarf.write(&mut recorders).map_err(Error::internal)?;
    recorders.for_each_mut(|id, recorder| {
        sections.extend(recorder.take(id));
        Ok::<_, Error>(())
    })?;
    Ok(sections)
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
    /// `end` is where the code ends.
    fn new(module: &'a VerifiedModule, end: u32) -> Self {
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
        writer.set_extent(root, 0..end);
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

    pub fn set_extent(&mut self, entry: UnitEntryId, code: std::ops::Range<u32>) {
        self.set(entry, gimli::DW_AT_low_pc, Value::Address(text_address(code.start)));
        self.set(entry, gimli::DW_AT_high_pc, Value::Udata((code.end - code.start).into()));
    }

    /// Sets a pair of attributes for a file and a line.
    pub fn set_place(&mut self, entry: UnitEntryId, [file_name, line_name]: [DwAt; 2], location: Location) {
        if let Some((file, position)) = self.resolve(location) {
            self.set(entry, file_name, Value::FileIndex(Some(file)));
            self.set(entry, line_name, Value::Udata(position.line.into()));
        }
    }

    /// Adds something that has a name, a type and a place in the source.
    pub fn declare(
        &mut self,
        (parent, tag): (UnitEntryId, DwTag),
        name: &str,
        ty: Shown,
        location: Location,
    ) -> UnitEntryId {
        let entry = self.add(parent, tag);
        self.set_text(entry, gimli::DW_AT_name, name);
        self.set_type(entry, ty);
        self.set_place(entry, [gimli::DW_AT_decl_file, gimli::DW_AT_decl_line], location);
        entry
    }

    pub fn resolve(&mut self, location: Location) -> Option<(FileId, Position)> {
        let (path, position) = self.module.sources.resolve(location)?;
        let lines = &mut self.dwarf.unit.line_program;
        let add = || lines.add_file(LineString::String(without_nul(path)), lines.default_directory(), None);
        Some((*self.files.entry(path).or_insert_with(add), position))
    }

    fn storage(&mut self, unit: &Unit, functions: &FxHashMap<FunctionId, UnitEntryId>) {
        let described: FxHashMap<_, _> =
            self.module.descriptions.storage.iter().map(|(id, it)| (*id, it)).collect();
        for (id, item) in unit.storage().filter(|(_, item)| item.initializer != Initializer::Imported) {
            let (name, ty, owner) = match described.get(&id) {
                Some(source) => (&source.name, Shown::Source(source.ty), source.owner),
                None if described.is_empty() => (&item.name, Shown::Ir(item.ty.clone()), None),
                None => continue,
            };
            let parent = owner.and_then(|owner| functions.get(&owner).copied()).unwrap_or(self.root);
            let entry = self.declare((parent, gimli::DW_TAG_variable), name, ty, item.location);
            self.set_flag(entry, gimli::DW_AT_external, item.linkage == Linkage::External);
            let mut address = Expression::new();
            address.op_addr(storage_address(id));
            self.set(entry, gimli::DW_AT_location, Value::Exprloc(address));
        }
    }

    fn constants(&mut self) {
        for global in self.module.globals.entries() {
            let (ty, bytes) = (global.value.ty(), global.value.bits().to_le_bytes());
            let Some(bytes) = ty.layout().and_then(|layout| bytes.get(..layout.size as usize)) else {
                continue;
            };
            let place = (self.root, gimli::DW_TAG_variable);
            let entry = self.declare(place, &global.name, Shown::Ir(ty.clone()), global.location);
            self.set(entry, gimli::DW_AT_const_value, Value::Block(bytes.into()));
        }
    }
}
