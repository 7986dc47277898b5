//! An ELF file without code, which describes loaded code to a debugger.

use cranelift_object::object::elf::{self, FileHeader64, SectionHeader64};
use cranelift_object::object::write::{Object, Symbol, SymbolSection};
use cranelift_object::object::{
    Architecture, BinaryFormat, Endianness, LittleEndian, SectionFlags, SectionKind, SymbolFlags, SymbolKind,
    SymbolScope, pod,
};
use ir::StorageId;

use super::frames::debug_frame;
use super::{Base, Section, dwarf, names, without_nul};
use crate::Error;
use crate::link::Image;
use crate::unit::Unit;

/// The text lies at `start`, and `storage` gives the address of each item.
pub(super) fn build(
    unit: &Unit,
    image: &Image,
    start: usize,
    storage: impl Fn(StorageId) -> usize,
) -> Result<Vec<u8>, Error> {
    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    let text = object.add_section(Vec::new(), ".text".into(), SectionKind::UninitializedData);
    object.section_mut(text).flags =
        SectionFlags::Elf { sh_flags: (elf::SHF_ALLOC | elf::SHF_EXECINSTR).into() };
    object.append_section_bss(text, image.text.len() as u64, Image::ALIGN.into());
    for (code, name) in names(&unit.module, image) {
        object.add_symbol(Symbol {
            name: without_nul(&name),
            value: code.start.into(),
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
                Base::Text => start,
                Base::Storage(id) => storage(id),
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
