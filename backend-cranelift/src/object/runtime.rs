//! Puts the runtime into an object, as one COMDAT group, so that a program keeps one copy.

use std::hash::Hasher;
use std::sync::OnceLock;

use cranelift_object::object::read::elf::ElfFile64;
use cranelift_object::object::write::{self, Comdat, Relocation, SectionId, SymbolId, SymbolSection};
use cranelift_object::object::{
    ComdatKind, Endianness, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionFlags, SectionKind,
    SymbolFlags, SymbolKind, SymbolScope, elf,
};
use rustc_hash::FxHashMap;

use super::writer::Writer;
use crate::Error;

/// The sections that the runtime's many are joined into, by the start of their names.
const SECTIONS: [(&str, SectionKind, u32); 7] = [
    (".text", SectionKind::Text, elf::SHF_EXECINSTR),
    (".rodata", SectionKind::ReadOnlyData, 0),
    (".data.rel.ro", SectionKind::Data, elf::SHF_WRITE),
    (".data", SectionKind::Data, elf::SHF_WRITE),
    (".bss", SectionKind::UninitializedData, elf::SHF_WRITE),
    (".tbss", SectionKind::UninitializedTls, elf::SHF_WRITE | elf::SHF_TLS),
    (".eh_frame", SectionKind::Elf(elf::SHT_X86_64_UNWIND), 0),
];

/// Tells runtimes apart, so that objects from different builds never share one.
pub fn runtime_hash() -> u64 {
    static HASH: OnceLock<u64> = OnceLock::new();
    *HASH.get_or_init(|| {
        let mut hasher = rustc_hash::FxHasher::default();
        hasher.write(runtime::OBJECT);
        hasher.finish()
    })
}

/// Gives the runtime's global symbols, by their own names.
pub fn add(writer: &mut Writer) -> Result<FxHashMap<&'static str, SymbolId>, Error> {
    let input = ElfFile64::<Endianness>::parse(runtime::OBJECT).map_err(Error::internal)?;
    let outputs = SECTIONS.map(|(name, kind, flags)| {
        // Linkers drop the unwind entries of a discarded group by themselves.
        let (suffix, group) = if name == ".eh_frame" { ("", 0) } else { (".whale_runtime", elf::SHF_GROUP) };
        let section = writer.object.add_section(Vec::new(), format!("{name}{suffix}").into(), kind);
        writer.object.section_mut(section).flags =
            SectionFlags::Elf { sh_flags: (elf::SHF_ALLOC | flags | group).into() };
        section
    });
    writer.unwind = outputs[SECTIONS.len() - 1];
    let mut places: FxHashMap<_, (SectionId, u64)> = FxHashMap::default();
    for section in input.sections() {
        let name = section.name().map_err(Error::internal)?;
        let Some(output) =
            SECTIONS.iter().position(|(start, ..)| name.starts_with(start)).map(|at| outputs[at])
        else {
            continue;
        };
        let offset = match section.kind().is_bss() {
            true => writer.object.append_section_bss(output, section.size(), section.align()),
            false => writer.object.append_section_data(
                output,
                section.data().map_err(Error::internal)?,
                section.align(),
            ),
        };
        places.insert(section.index(), (output, offset));
    }

    let (mut symbols, mut globals) = (FxHashMap::default(), FxHashMap::default());
    for symbol in input.symbols() {
        let name = symbol.name().map_err(Error::internal)?;
        let target = match symbol.section_index().map(|section| places.get(&section)) {
            None if symbol.is_undefined() => (writer.undefined(name, false), 0),
            Some(Some(&(section, offset))) if symbol.kind() == SymbolKind::Section => {
                (writer.object.section_symbol(section), offset)
            }
            Some(Some(&(section, offset))) => {
                let id = writer.object.add_symbol(write::Symbol {
                    name: if symbol.is_global() {
                        format!("{name}.{:016x}", runtime_hash())
                    } else {
                        name.into()
                    }
                    .into(),
                    value: offset + symbol.address(),
                    size: symbol.size(),
                    kind: if symbol.kind() == SymbolKind::Unknown { SymbolKind::Data } else { symbol.kind() },
                    scope: if symbol.is_global() { SymbolScope::Linkage } else { SymbolScope::Compilation },
                    weak: symbol.is_global(),
                    section: SymbolSection::Section(section),
                    flags: SymbolFlags::None,
                });
                globals.extend(symbol.is_global().then_some((name, id)));
                (id, 0)
            }
            _ => continue,
        };
        symbols.insert(symbol.index(), target);
    }

    for section in input.sections() {
        let Some(&(output, start)) = places.get(&section.index()) else { continue };
        for (offset, relocation) in section.relocations() {
            let target = if let RelocationTarget::Symbol(index) = relocation.target() {
                symbols.get(&index)
            } else {
                None
            };
            let &(symbol, shift) =
                target.ok_or_else(|| Error::internal("the runtime refers to a section that is left out"))?;
            let flags = relocation.flags();
            let relocation = Relocation {
                offset: start + offset,
                symbol,
                addend: relocation.addend() + shift as i64,
                flags,
            };
            writer.object.add_relocation(output, relocation).map_err(Error::internal)?;
        }
    }
    let signature = *globals
        .get(runtime::Routine::Load.symbol())
        .ok_or_else(|| Error::internal("the runtime is incomplete"))?;
    writer.object.add_comdat(Comdat {
        kind: ComdatKind::Any,
        symbol: signature,
        sections: outputs[..SECTIONS.len() - 1].to_vec(),
    });
    Ok(globals)
}
