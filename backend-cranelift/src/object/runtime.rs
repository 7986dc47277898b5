//! Puts the runtime into an object, as one COMDAT group, so that a program keeps one copy.

use cranelift_object::object::read::elf::ElfFile64;
use cranelift_object::object::write::{self, Comdat, Relocation, SectionId, SymbolSection};
use cranelift_object::object::{
    ComdatKind, Endianness, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionFlags, SectionKind,
    SymbolFlags, SymbolKind, SymbolScope, elf,
};
use rustc_hash::FxHashMap;

use super::{names, symbols};
use crate::{Error, arch};

/// By this note, the copies of one runtime find each other in a process. Its hash belongs at this offset.
const NOTE: &str = ".note.whale";
const HASH_IN_NOTE: usize = 20;

/// The sections that the runtime's many are joined into, by the start of their names.
const SECTIONS: [(&str, SectionKind, u32); 8] = [
    (".text", SectionKind::Text, elf::SHF_EXECINSTR),
    (".rodata", SectionKind::ReadOnlyData, 0),
    (".data.rel.ro", SectionKind::Data, elf::SHF_WRITE),
    (".data", SectionKind::Data, elf::SHF_WRITE),
    (".bss", SectionKind::UninitializedData, elf::SHF_WRITE),
    (".tbss", SectionKind::UninitializedTls, elf::SHF_WRITE | elf::SHF_TLS),
    (NOTE, SectionKind::Note, 0),
    (".eh_frame", SectionKind::Elf(arch::elf::SHT_UNWIND), 0),
];

/// Gives `.eh_frame`.
pub fn add(object: &mut write::Object) -> Result<SectionId, Error> {
    let input = ElfFile64::<Endianness>::parse(runtime::OBJECT).map_err(Error::internal)?;
    let outputs = SECTIONS.map(|(name, kind, flags)| {
        // Linkers drop the unwind entries of a discarded group by themselves.
        let (suffix, group) = if name == ".eh_frame" { ("", 0) } else { (".whale_runtime", elf::SHF_GROUP) };
        let section = object.add_section(Vec::new(), format!("{name}{suffix}").into(), kind);
        object.section_mut(section).flags =
            SectionFlags::Elf { sh_flags: (elf::SHF_ALLOC | flags | group).into() };
        section
    });
    let mut places: FxHashMap<_, (SectionId, u64)> = FxHashMap::default();
    for section in input.sections() {
        let name = section.name().map_err(Error::internal)?;
        let Some(output) =
            SECTIONS.iter().position(|(start, ..)| name.starts_with(start)).map(|at| outputs[at])
        else {
            continue;
        };
        let offset = match section.kind().is_bss() {
            true => object.append_section_bss(output, section.size(), section.align()),
            false => {
                object.append_section_data(output, section.data().map_err(Error::internal)?, section.align())
            }
        };
        if name == NOTE {
            object.section_mut(output).data_mut()[HASH_IN_NOTE..][..8]
                .copy_from_slice(&names::RUNTIME_HASH.to_le_bytes());
        }
        places.insert(section.index(), (output, offset));
    }

    let (mut symbols, mut signature) = (FxHashMap::default(), None);
    for symbol in input.symbols() {
        let name = symbol.name().map_err(Error::internal)?;
        let mut own = write::Symbol {
            name: name.into(),
            value: 0,
            size: symbol.size(),
            kind: if symbol.kind() == SymbolKind::Unknown { SymbolKind::Data } else { symbol.kind() },
            scope: SymbolScope::Unknown,
            weak: symbol.is_undefined() && symbol.is_weak(),
            section: SymbolSection::Undefined,
            flags: SymbolFlags::None,
        };
        let target = match symbol.section_index().map(|section| places.get(&section)) {
            None if symbol.is_undefined() => {
                (object.symbol_id(&own.name).unwrap_or_else(|| object.add_symbol(own)), 0)
            }
            Some(Some(&(section, offset))) if symbol.kind() == SymbolKind::Section => {
                (object.section_symbol(section), offset)
            }
            Some(Some(&(section, offset))) => {
                (own.value, own.section) = (offset + symbol.address(), SymbolSection::Section(section));
                let id = if symbol.is_global() {
                    let (name, scope) = (names::in_runtime(name).into(), SymbolScope::Linkage);
                    symbols::define(object, write::Symbol { name, scope, weak: true, ..own })
                } else {
                    object.add_symbol(write::Symbol { scope: SymbolScope::Compilation, ..own })
                };
                signature = signature.or((name == runtime::Routine::Load.symbol()).then_some(id));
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
            object.add_relocation(output, relocation).map_err(Error::internal)?;
        }
    }
    let [grouped @ .., unwind] = outputs;
    let symbol = signature.ok_or_else(|| Error::internal("the runtime is incomplete"))?;
    object.add_comdat(Comdat { kind: ComdatKind::Any, symbol, sections: grouped.into() });
    Ok(unwind)
}
