//! DWARF 5 for an image, as one compilation unit.

use cranelift_codegen::gimli;
use cranelift_codegen::gimli::write::{AttributeValue as Value, Expression, Sections, UnitEntryId};
use ir::{FunctionId, Initializer, Linkage};
use rustc_hash::FxHashMap;

use super::section::{Recorder, Section, function_address, storage_address};
use super::writer::{Shown, Writer};
use crate::Error;
use crate::clif::Symbol;
use crate::code::Image;
use crate::unit::Unit;

/// Nothing, unless the options ask for it.
pub fn dwarf(unit: &Unit, image: &Image) -> Result<Vec<Section>, Error> {
    if !unit.options.debug {
        return Ok(Vec::new());
    }
    let (mut writer, mut owners) = (Writer::new(&unit.module, image), FxHashMap::default());
    for (position, (symbol, code)) in image.functions.iter().enumerate() {
        let start = function_address(position, 0);
        let (Symbol::Function(id) | Symbol::CEntry(id) | Symbol::Main(id)) = *symbol else { continue };
        match unit.module.body(id) {
            Some(body) if code.entry != 0 => _ = owners.insert(id, writer.function(start, code, body)),
            Some(body) => writer.entry_lines(start, code, body),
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

impl Writer<'_> {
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
            // A debugger cannot find a thread's copy, and must not show the template for it.
            if item.thread_local {
                continue;
            }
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
