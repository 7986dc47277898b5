//! Puts unwind tables and debug information into an object.

use cranelift_codegen::gimli;
use cranelift_object::object::{SectionKind, elf};
use rustc_hash::FxHashMap;

use super::writer::{Target, Writer};
use crate::Error;
use crate::clif::Symbol;
use crate::debug::{self, Base};
use crate::link::Image;

pub fn add(writer: &mut Writer, image: &Image) -> Result<(), Error> {
    let mut sections = debug::dwarf(writer.unit, image)?;
    sections.extend(debug::eh_frame(image)?);
    let mut places = FxHashMap::default();
    for section in &sections {
        let output = match section.id {
            gimli::SectionId::EhFrame => writer.unwind,
            id => writer.object.add_section(Vec::new(), id.name().into(), SectionKind::Debug),
        };
        // Padding would read as the end of the runtime's unwind table.
        places.insert(section.id, (output, writer.object.append_section_data(output, &section.bytes, 1)));
    }
    for section in &sections {
        let (output, start) = places[&section.id];
        for blank in &section.blanks {
            let near = |symbol| Target { symbol, addend: 0, is_far: false };
            let target = match blank.base {
                Base::Text => near(writer.object.section_symbol(writer.text)),
                Base::Section(id) => near(writer.object.section_symbol(places[&id].0)),
                Base::Storage(id) => writer.target(image, &Symbol::StorageAddress(id))?,
            };
            let r_type = match blank.size {
                8 => elf::R_X86_64_64,
                _ if blank.is_relative => elf::R_X86_64_PC32,
                _ => elf::R_X86_64_32,
            };
            writer.relocate((output, start + blank.offset as u64), r_type, target, blank.addend)?;
        }
    }
    Ok(())
}
