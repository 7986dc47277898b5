//! The adapters that many objects have alike. Each is a COMDAT group, so that a program keeps one copy.
//!
//! A group's name holds a hash of its code and of the names that this refers to, so any copy serves every object.

use std::hash::{Hash, Hasher};

use cranelift_module::{FuncOrDataId, Linkage, Module};
use cranelift_object::object::write::{self, Comdat, SymbolSection};
use cranelift_object::object::{
    ComdatKind, RelocationFlags, SectionFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf,
};
use cranelift_object::{ObjectModule, ObjectProduct};
use rustc_hash::FxHashSet;

use super::symbols::{self, Symbols};
use crate::clif::Symbol;
use crate::code::{Code, Image};
use crate::link::{Definitions, Resolution};
use crate::unit::Unit;
use crate::{Error, arch};

/// A `Module` has no groups, and so takes these for imports.
pub struct Shared(Vec<Group>);

struct Group {
    name: String,
    adapter: Symbol,
    code: Code,
    /// For each relocation, the name of its target and whether that is near.
    targets: Vec<(String, bool)>,
}

impl Shared {
    /// Takes them out of the image, and gives them their names.
    pub fn take(unit: &Unit, image: &mut Image, symbols: &mut Symbols) -> Self {
        let (mut groups, mut names) = (Vec::new(), FxHashSet::default());
        // An adapter can be named only after those that it calls.
        loop {
            let count = image.functions.len();
            image.functions.retain_mut(|(adapter, code)| {
                let Some((name, targets)) = describe(unit, symbols, adapter, code) else { return true };
                symbols.shared.insert(adapter.clone(), name.clone());
                if names.insert(name.clone()) {
                    groups.push(Group {
                        name,
                        adapter: adapter.clone(),
                        code: std::mem::take(code),
                        targets,
                    });
                }
                false
            });
            if image.functions.len() == count {
                return Shared(groups);
            }
        }
    }

    pub fn declare(&self, module: &mut ObjectModule, definitions: &mut Definitions) -> Result<(), Error> {
        let signature = module.make_signature();
        for Group { name, adapter, targets, .. } in &self.0 {
            let id = module.declare_function(name, Linkage::Import, &signature)?;
            definitions.insert(adapter.clone(), FuncOrDataId::Func(id));
            for (target, _) in targets {
                if module.get_name(target).is_none() {
                    module.declare_function(target, Linkage::Import, &signature)?;
                }
            }
        }
        Ok(())
    }

    /// Also puts them back into the image, for its unwind table.
    pub fn define(self, unit: &Unit, image: &mut Image, product: &mut ObjectProduct) -> Result<(), Error> {
        let object = &mut product.object;
        for Group { name, adapter, mut code, targets } in self.0 {
            let mut relocations = Vec::new();
            for (relocation, (target, is_near)) in code.relocations.iter().zip(targets) {
                let (kind, bias) =
                    arch::elf::reloc(relocation.kind, is_near, &mut code.bytes, relocation.offset);
                let known = object.symbol_id(target.as_bytes()).zip(arch::elf::code_type(kind));
                let (symbol, r_type) =
                    known.ok_or_else(|| Error::internal(format_args!("cannot share {relocation:?}")))?;
                let (offset, addend) = (relocation.offset.into(), relocation.addend + bias);
                relocations.push(write::Relocation {
                    offset,
                    symbol,
                    addend,
                    flags: RelocationFlags::Elf { r_type },
                });
            }
            let section = object.add_section(Vec::new(), format!(".text.{name}").into(), SectionKind::Text);
            object.section_mut(section).flags =
                SectionFlags::Elf { sh_flags: (elf::SHF_ALLOC | elf::SHF_EXECINSTR | elf::SHF_GROUP).into() };
            object.append_section_data(section, &code.bytes, code.align.max(Code::ALIGN).into());
            relocations
                .into_iter()
                .try_for_each(|it| object.add_relocation(section, it))
                .map_err(Error::internal)?;

            let at_start = |name: String, size: u32, scope| write::Symbol {
                name: name.into(),
                value: 0,
                size: size.into(),
                kind: SymbolKind::Text,
                scope,
                weak: scope == SymbolScope::Linkage,
                section: SymbolSection::Section(section),
                flags: SymbolFlags::None,
            };
            // Debuggers and profilers prefer the symbol that has a size.
            object.add_symbol(at_start(adapter.name(&unit.module), code.end(), SymbolScope::Compilation));
            let symbol = symbols::define(object, at_start(name, 0, SymbolScope::Linkage));
            object.add_comdat(Comdat { kind: ComdatKind::Any, symbol, sections: vec![section] });
            image.functions.push((adapter, code));
        }
        Ok(())
    }
}

/// The name of its group and those of its targets, if nothing ties the function to its object.
fn describe(
    unit: &Unit,
    symbols: &Symbols,
    adapter: &Symbol,
    code: &Code,
) -> Option<(String, Vec<(String, bool)>)> {
    use Symbol::{Callback, ForeignCall, FreeFromC, Helper, VariadicCall};
    let is_general =
        matches!(adapter, Helper(_) | ForeignCall(_) | VariadicCall(_) | Callback(_) | FreeFromC);
    // Tables of sites and of debug information describe only an object's own code.
    if !is_general || !code.calls.is_empty() || unit.options.debug {
        return None;
    }
    let (mut hasher, mut targets) = (siphasher::sip::SipHasher::new(), Vec::new());
    code.bytes.hash(&mut hasher);
    for relocation in &code.relocations {
        let Resolution::Imported { name, is_near } = symbols.resolve(&relocation.target) else { return None };
        (relocation.offset, relocation.kind as u8, relocation.addend, &name).hash(&mut hasher);
        targets.push((name, is_near));
    }
    Some((format!("{}.whale.{:016x}", adapter.name(&unit.module), hasher.finish()), targets))
}
