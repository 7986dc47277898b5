//! An ELF file without code, which describes loaded code to a debugger.

use std::ops::Range;

use cranelift_object::object::elf::{self, FileHeader64, SectionHeader64};
use cranelift_object::object::write::{Object, Symbol, SymbolSection};
use cranelift_object::object::{
    BinaryFormat, Endianness, LittleEndian, SectionFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
    pod,
};

use super::dwarf::dwarf;
use super::frames::debug_frame;
use super::section::{Base, Section, without_nul};
use crate::code::Image;
use crate::unit::Unit;
use crate::{Error, arch, clif};

/// `functions` has the addresses and name of each, ascending.
pub(super) fn build(
    unit: &Unit,
    image: &Image,
    functions: &[(Range<usize>, String)],
    address: &dyn Fn(&clif::Symbol) -> usize,
) -> Result<Vec<u8>, Error> {
    let mut object = Object::new(BinaryFormat::Elf, arch::elf::ARCHITECTURE, Endianness::Little);
    let text = object.add_section(Vec::new(), ".text".into(), SectionKind::UninitializedData);
    object.section_mut(text).flags =
        SectionFlags::Elf { sh_flags: (elf::SHF_ALLOC | elf::SHF_EXECINSTR).into() };
    let (start, end) =
        functions.first().zip(functions.last()).map_or((0, 0), |(first, last)| (first.0.start, last.0.end));
    object.append_section_bss(text, (end - start) as u64, 1);
    for (code, name) in functions {
        object.add_symbol(Symbol {
            name: without_nul(name),
            value: (code.start - start) as u64,
            size: code.len() as u64,
            kind: SymbolKind::Text,
            scope: SymbolScope::Compilation,
            weak: false,
            section: SymbolSection::Section(text),
            flags: SymbolFlags::None,
        });
    }
    for Section { id, mut bytes, blanks } in dwarf(unit, image)?.into_iter().chain(debug_frame(image)?) {
        for blank in blanks {
            let base = match blank.base {
                Base::Function(position) => functions[position].0.start,
                Base::Storage(id) => address(&clif::Symbol::StorageAddress(id)),
                Base::Section(_) => 0,
            };
            let (value, size) = ((base as i64 + blank.addend).to_le_bytes(), blank.size.into());
            bytes[blank.offset..][..size].copy_from_slice(&value[..size]);
        }
        let section = object.add_section(Vec::new(), id.name().into(), SectionKind::Debug);
        object.set_section_data(section, bytes, 1);
    }
    let mut file = object.write().map_err(Error::internal)?;
    place_first_section(&mut file, start).map_err(|()| Error::internal("a symbol file has no sections"))?;
    Ok(file)
}

/// The writer gives every section the address 0.
fn place_first_section(file: &mut [u8], address: usize) -> Result<(), ()> {
    let headers = pod::from_bytes::<FileHeader64<LittleEndian>>(file)?.0.e_shoff.get(LittleEndian);
    let (headers, _) = pod::slice_from_bytes_mut::<SectionHeader64<_>>(&mut file[headers as usize..], 2)?;
    headers[1].sh_addr.set(LittleEndian, address as u64);
    Ok(())
}
