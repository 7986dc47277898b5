//! Puts unwind tables and debug information into an object.

use cranelift_codegen::gimli;
use cranelift_object::object::write::{Relocation, SectionId};
use cranelift_object::object::{RelocationFlags, SectionKind};
use rustc_hash::FxHashMap;

use super::symbols::Linked;
use crate::clif::Symbol;
use crate::code::Image;
use crate::debug::{self, Base};
use crate::unit::Unit;
use crate::{Error, arch};

/// `unwind` is `.eh_frame`, which starts with the entries of the runtime.
pub fn add(unit: &Unit, image: &Image, linked: &mut Linked, unwind: SectionId) -> Result<(), Error> {
    let mut sections = debug::dwarf(unit, image)?;
    sections.extend(debug::eh_frame(image)?);
    let mut places = FxHashMap::default();
    for section in &sections {
        let object = &mut linked.product.object;
        let output = match section.id {
            gimli::SectionId::EhFrame => unwind,
            id => object.add_section(Vec::new(), id.name().into(), SectionKind::Debug),
        };
        // Padding would read as the end of the runtime's unwind table.
        places.insert(section.id, (output, object.append_section_data(output, &section.bytes, 1)));
    }
    for section in &sections {
        let (output, start) = places[&section.id];
        for blank in &section.blanks {
            let (symbol, offset) = match blank.base {
                // An exported symbol may stand for a function of another library.
                Base::Function(index) => {
                    let symbol = linked.symbol(&image.functions[index].0)?;
                    linked.product.object.symbol_section_and_offset(symbol).unwrap_or((symbol, 0))
                }
                Base::Section(id) => (linked.product.object.section_symbol(places[&id].0), 0),
                Base::Storage(id) => {
                    let name = unit.module.storage[id].link_name.as_deref().unwrap_or_default();
                    let common = linked.product.object.symbol_id(name.as_bytes());
                    (linked.symbol(&Symbol::StorageAddress(id)).or_else(|error| common.ok_or(error))?, 0)
                }
            };
            let relocation = Relocation {
                offset: start + blank.offset as u64,
                symbol,
                addend: offset as i64 + blank.addend,
                flags: RelocationFlags::Elf { r_type: arch::elf::table_type(blank.size, blank.is_relative) },
            };
            linked.product.object.add_relocation(output, relocation).map_err(Error::internal)?;
        }
    }
    Ok(())
}
