//! An object as a source for the GNU assembler.
//!
//! Tables hold offsets into the code, so the assembler must choose no encoding: it gets bytes and
//! relocations, and people get the instructions as comments.

use std::fmt::Write;

use cranelift_object::object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64, SectionHeader};
use cranelift_object::object::{
    Endianness, Object, ObjectComdat, ObjectSection, ObjectSymbol, Relocation, RelocationFlags,
    RelocationTarget, SymbolKind, elf,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Error, arch};

type File<'a> = ElfFile64<'a, Endianness>;
type Section<'a> = ElfSection64<'a, 'a, Endianness>;
type Symbol<'a> = ElfSymbol64<'a, 'a, Endianness>;

const BYTES_IN_A_LINE: usize = 24;

/// A source that assembles to the same sections, symbols and relocations as `object`, which is one of ours.
pub fn assembly(object: &[u8]) -> Result<String, Error> {
    let file = File::parse(object).map_err(Error::internal)?;
    let mut source = Source { file: &file, names: names(&file)?, text: "# Written by Whale.\n".into() };
    file.symbols()
        .filter(|it| it.is_undefined() || it.is_common())
        .for_each(|symbol| source.declare(&symbol));
    file.sections().try_for_each(|section| source.section(&section))?;
    Ok(source.text)
}

/// What each symbol is called, by its index. The assembler has one name space, so local names may change.
fn names(file: &File) -> Result<FxHashMap<usize, String>, Error> {
    let is_spellable = |c: char| !c.is_control() && !"\"\\".contains(c);
    let globals = file.symbols().filter(Symbol::is_global).map(|symbol| symbol.name());
    let reserved = globals.chain(file.sections().map(|section| section.name()));
    let mut taken: FxHashSet<String> = reserved.flatten().map(Into::into).collect();
    let mut names = FxHashMap::default();
    for symbol in file.symbols() {
        let mut name = symbol.name().map_err(Error::internal)?.to_owned();
        if let (SymbolKind::Section, Some(section)) = (symbol.kind(), symbol.section_index()) {
            name = format!(".Lsection{}", section.0);
        } else if symbol.is_local() {
            name = name.replace(|c| !is_spellable(c) || c == '@', "_");
            if name.starts_with('.') || name.is_empty() {
                name.insert(0, '_');
            }
            while !taken.insert(name.clone()) {
                let _ = write!(name, ".{}", symbol.index().0);
            }
        } else if !name.chars().all(is_spellable) {
            return Err(Error::BadExport { symbol: name, problem: "the assembler cannot spell it" });
        }
        names.insert(symbol.index().0, format!("\"{name}\""));
    }
    Ok(names)
}

struct Source<'a> {
    file: &'a File<'a>,
    names: FxHashMap<usize, String>,
    text: String,
}

impl Source<'_> {
    fn declare(&mut self, symbol: &Symbol) {
        let name = &self.names[&symbol.index().0];
        if symbol.is_global() {
            let _ = writeln!(self.text, "\t{} {name}", if symbol.is_weak() { ".weak" } else { ".globl" });
        }
        let _ = match symbol.elf_symbol().st_visibility() {
            elf::STV_HIDDEN => writeln!(self.text, "\t.hidden {name}"),
            elf::STV_PROTECTED => writeln!(self.text, "\t.protected {name}"),
            _ => Ok(()),
        };
        if symbol.is_undefined() && symbol.kind() == SymbolKind::Tls {
            let _ = writeln!(self.text, "\t.type {name}, @tls_object");
        }
        if symbol.is_common() {
            let _ = writeln!(self.text, "\t.comm {name}, {}, {}", symbol.size(), symbol.address());
        }
    }

    fn define(&mut self, symbol: &Symbol) {
        self.text.push('\n');
        self.declare(symbol);
        let kind = match symbol.kind() {
            SymbolKind::Text => "function",
            SymbolKind::Tls => "tls_object",
            _ => "object",
        };
        let (name, size) = (&self.names[&symbol.index().0], symbol.size());
        let _ = writeln!(self.text, "\t.type {name}, @{kind}\n\t.size {name}, {size}\n{name}:");
    }

    fn section(&mut self, section: &Section) -> Result<(), Error> {
        let kind = match section.elf_section_header().sh_type(Endianness::Little) {
            elf::SHT_PROGBITS => "progbits",
            elf::SHT_NOTE => "note",
            elf::SHT_NOBITS => "nobits",
            elf::SHT_INIT_ARRAY => "init_array",
            elf::SHT_FINI_ARRAY => "fini_array",
            arch::elf::SHT_UNWIND => "unwind",
            // The assembler makes the tables of symbols, relocations and groups.
            _ => return Ok(()),
        };
        self.begin(section, kind)?;

        let is_here = |symbol: &Symbol| symbol.section_index() == Some(section.index());
        let mut symbols: Vec<_> =
            self.file.symbols().filter(|it| is_here(it) && it.kind() != SymbolKind::Section).collect();
        symbols.sort_by_key(Symbol::address);
        let mut start = 0;
        for symbol in &symbols {
            self.contents(section, start, symbol.address() as usize)?;
            self.define(symbol);
            start = symbol.address() as usize;
        }
        self.contents(section, start, section.size() as usize)?;
        section.relocations().try_for_each(|(offset, it)| self.relocation(section, offset, &it))
    }

    fn begin(&mut self, section: &Section, kind: &str) -> Result<(), Error> {
        const LETTERS: [(u32, char); 5] = [
            (elf::SHF_ALLOC, 'a'),
            (elf::SHF_WRITE, 'w'),
            (elf::SHF_EXECINSTR, 'x'),
            (elf::SHF_TLS, 'T'),
            (elf::SHF_GROUP, 'G'),
        ];
        let flags = section.elf_section_header().sh_flags(Endianness::Little) as u32;
        let letters: String = LETTERS.iter().filter(|(flag, _)| flags & flag != 0).map(|it| it.1).collect();
        let group = self.file.comdats().find(|group| group.sections().any(|it| it == section.index()));
        let group = group.map(|it| format!(", {}, comdat", self.names[&it.symbol().0])).unwrap_or_default();
        let _ = writeln!(
            self.text,
            "\n\t.section {}, \"{letters}\", @{kind}{group}\n\t.balign {}\n.Lsection{}:",
            section.name().map_err(Error::internal)?,
            section.align().max(1),
            section.index().0
        );
        Ok(())
    }

    /// The bytes between two symbols. Only the module's own code is worth reading, and not the runtime's.
    fn contents(&mut self, section: &Section, start: usize, end: usize) -> Result<(), Error> {
        let bytes = section.data().map_err(Error::internal)?.get(start..end).unwrap_or_default();
        if section.name() == Ok(".text") {
            for (span, text) in arch::disassemble(bytes, start) {
                let address = start + span.start;
                let _ = writeln!(self.text, "\t.byte {:40} # {address:5X}  {text}", listed(&bytes[span]));
            }
            return Ok(());
        }
        // The assembler relocates nothing in a `.zero`.
        let is_relocated = section.relocations().next().is_some();
        let written = bytes.iter().rposition(|&byte| is_relocated || byte != 0).map_or(0, |last| last + 1);
        for line in bytes[..written].chunks(BYTES_IN_A_LINE) {
            let _ = writeln!(self.text, "\t.byte {}", listed(line));
        }
        if start + written < end {
            let _ = writeln!(self.text, "\t.zero {}", end - start - written);
        }
        Ok(())
    }

    fn relocation(&mut self, section: &Section, offset: u64, relocation: &Relocation) -> Result<(), Error> {
        let unknown = || Error::internal(format_args!("no directive gives {relocation:?}"));
        let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(target)) =
            (relocation.flags(), relocation.target())
        else {
            return Err(unknown());
        };
        let kind = arch::elf::type_name(r_type).ok_or_else(unknown)?;
        let (section, target, addend) = (section.index().0, &self.names[&target.0], relocation.addend());
        let _ = writeln!(self.text, "\t.reloc .Lsection{section}+{offset:#x}, {kind}, {target}{addend:+}");
        Ok(())
    }
}

fn listed(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(",")
}
