//! An object file under construction: its text, and the ELF symbol behind each of ours.

use cranelift_object::object::write::{
    self, Object, Relocation, SectionId, StandardSection, SymbolId, SymbolSection,
};
use cranelift_object::object::{RelocationFlags, SymbolFlags, SymbolKind, SymbolScope, elf};
use cranelift_object::{ObjectBuilder, ObjectModule};
use runtime::memory::Header;
use rustc_hash::FxHashMap;

use super::exports::{Exports, ZEROING_UNSET, checked_name};
use crate::Error;
use crate::clif::Symbol;
use crate::compile::{Compiler, ReferenceKind};
use crate::link::Image;
use crate::unit::{Binding, Unit};

/// Where one of our symbols is.
#[derive(Clone, Copy)]
pub struct Target {
    pub symbol: SymbolId,
    pub addend: i64,
    /// Whether it may lie in another library, so that its address comes from the global offset table.
    pub is_far: bool,
}

/// Who sees a symbol that the object defines.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    Local,
    /// Other objects of the same program or library.
    Hidden,
    /// The same, unless another object defines it too.
    Weak,
    Global,
}

pub struct Writer<'a> {
    pub unit: &'a Unit,
    pub object: Object<'static>,
    pub text: SectionId,
    /// `.eh_frame`, which starts with the entries of the runtime.
    pub unwind: SectionId,
    pub targets: FxHashMap<Symbol, Target>,
    runtime: FxHashMap<&'static str, SymbolId>,
    undefined: FxHashMap<String, SymbolId>,
}

impl<'a> Writer<'a> {
    pub fn new(unit: &'a Unit) -> Result<Self, Error> {
        let isa = Compiler::new(&unit.options)?.isa().clone();
        let builder = ObjectBuilder::new(isa, "whale", cranelift_module::default_libcall_names())
            .map_err(Error::internal)?;
        let mut object = ObjectModule::new(builder).finish().object;
        let text = object.section_id(StandardSection::Text);
        let mut writer = Writer {
            unit,
            object,
            text,
            unwind: text,
            targets: Default::default(),
            runtime: Default::default(),
            undefined: Default::default(),
        };
        writer.runtime = super::runtime::add(&mut writer)?;
        Ok(writer)
    }

    pub fn undefined(&mut self, name: &str, is_optional: bool) -> SymbolId {
        *self.undefined.entry(name.into()).or_insert_with(|| {
            self.object.add_symbol(write::Symbol {
                name: name.into(),
                value: 0,
                size: 0,
                kind: SymbolKind::Unknown,
                scope: if is_optional { SymbolScope::Linkage } else { SymbolScope::Unknown },
                weak: is_optional,
                section: SymbolSection::Undefined,
                flags: SymbolFlags::None,
            })
        })
    }

    pub fn define(
        &mut self,
        name: &str,
        visibility: Visibility,
        (section, value): (SectionId, u64),
        size: u64,
    ) -> Target {
        let symbol = self.object.add_symbol(write::Symbol {
            name: name.replace('\0', "\\0").into(),
            value,
            size,
            kind: if section == self.text { SymbolKind::Text } else { SymbolKind::Data },
            scope: match visibility {
                Visibility::Local => SymbolScope::Compilation,
                Visibility::Hidden | Visibility::Weak => SymbolScope::Linkage,
                Visibility::Global => SymbolScope::Dynamic,
            },
            weak: visibility == Visibility::Weak,
            section: SymbolSection::Section(section),
            flags: SymbolFlags::None,
        });
        Target { symbol, addend: 0, is_far: visibility == Visibility::Global }
    }

    /// Names the functions. A symbol that has no target afterwards is reached without the linker.
    pub fn add_text(&mut self, image: &Image, exports: &Exports) -> Result<(), Error> {
        let unit = self.unit;
        let mut ends = FxHashMap::default();
        for piece in &image.pieces {
            let (place, size) = ((self.text, piece.start().into()), (piece.end() - piece.start()).into());
            ends.extend([(piece.start(), piece.end()), (piece.offset, piece.end())]);
            match piece.symbol {
                Symbol::Function(id) | Symbol::ZeroingUnset(id)
                    if matches!(unit.bindings[id], Binding::C | Binding::Described(_)) =>
                {
                    let suffix = if piece.symbol == Symbol::Function(id) { "" } else { ZEROING_UNSET };
                    let adapter =
                        self.define(&(self.checked_import(id) + suffix), Visibility::Weak, place, size);
                    self.targets.insert(piece.symbol.clone(), adapter);
                }
                _ => _ = self.define(&piece.symbol.name(&unit.module), Visibility::Local, place, size),
            }
        }
        for offer in &exports.offers {
            let start = image
                .offsets
                .get(&offer.target)
                .ok_or_else(|| Error::internal("an export was not compiled"))?;
            let (place, size) = ((self.text, (*start).into()), (ends[start] - start).into());
            let target = self.define(
                &offer.name,
                if offer.is_hidden { Visibility::Hidden } else { Visibility::Global },
                place,
                size,
            );
            // C and we must agree on a function's address, which the dynamic linker picks.
            if matches!(offer.target, Symbol::CEntry(_)) {
                self.targets.entry(offer.target.clone()).or_insert(target);
            }
        }
        Ok(())
    }

    fn checked_import(&self, id: ir::FunctionId) -> String {
        let import = self.unit.declaration(id);
        checked_name(import.link_name.as_deref().unwrap_or_default(), &import.signature)
    }

    pub fn target(&mut self, image: &Image, symbol: &Symbol) -> Result<Target, Error> {
        if let Some(target) = self.targets.get(symbol) {
            return Ok(*target);
        }
        if let Some(&offset) = image.offsets.get(symbol) {
            return Ok(Target {
                symbol: self.object.section_symbol(self.text),
                addend: offset.into(),
                is_far: false,
            });
        }
        let in_runtime = |name| Some(Target { symbol: *self.runtime.get(name)?, addend: 0, is_far: false });
        let far = |symbol| Some(Target { symbol, addend: 0, is_far: true });
        match *symbol {
            Symbol::Routine(routine) => in_runtime(routine.symbol()),
            Symbol::NoAuthority => in_runtime(Header::SYMBOLS[0]),
            Symbol::ForeignAuthority => in_runtime(Header::SYMBOLS[1]),
            Symbol::CFunction(_) | Symbol::Library(_) => {
                far(self.undefined(&symbol.name(&self.unit.module), false))
            }
            // A variadic import is C's, unless this symbol turns out to be defined.
            Symbol::Function(id) => {
                far(self.undefined(&self.checked_import(id), self.unit.bindings[id] == Binding::C))
            }
            _ => None,
        }
        .ok_or_else(|| Error::internal(format_args!("nothing defines {symbol:?}")))
    }

    pub fn relocate(
        &mut self,
        (section, offset): (SectionId, u64),
        r_type: u32,
        target: Target,
        addend: i64,
    ) -> Result<(), Error> {
        let relocation = Relocation {
            offset,
            symbol: target.symbol,
            addend: target.addend + addend,
            flags: RelocationFlags::Elf { r_type },
        };
        self.object.add_relocation(section, relocation).map_err(Error::internal)
    }

    pub fn finish(mut self, mut image: Image) -> Result<Vec<u8>, Error> {
        for reference in image.references() {
            if let Some(&offset) =
                image.offsets.get(&reference.target).filter(|_| !self.targets.contains_key(&reference.target))
            {
                reference.make_direct(&mut image.text);
                image.point(&reference, offset);
                continue;
            }
            let target = self.target(&image, &reference.target)?;
            let r_type = match reference.kind {
                ReferenceKind::Branch => elf::R_X86_64_PLT32,
                ReferenceKind::Address if target.is_far => elf::R_X86_64_REX_GOTPCRELX,
                ReferenceKind::Address => {
                    reference.make_direct(&mut image.text);
                    elf::R_X86_64_PC32
                }
            };
            self.relocate((self.text, reference.offset.into()), r_type, target, -4)?;
        }
        self.object.set_section_data(self.text, image.text, Image::ALIGN.into());
        self.object.write().map_err(Error::internal)
    }
}
