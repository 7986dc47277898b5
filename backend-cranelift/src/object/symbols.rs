//! The ELF symbol behind each of ours.
//!
//! A `Module` has no aliases, and no symbols that are both weak and hidden. It takes those for imports, and they
//! are defined once it has finished.

use cranelift_module::{FuncOrDataId, Linkage};
use cranelift_object::ObjectProduct;
use cranelift_object::object::SymbolScope;
use cranelift_object::object::write::{self, Object, SymbolId};
use ir::{FunctionId, Initializer};
use runtime::memory::Header;
use rustc_hash::FxHashMap;

use super::exports::Exports;
use super::names;
use crate::Error;
use crate::clif::Symbol;
use crate::clif::size_of;
use crate::code::Image;
use crate::link::{Definitions, Resolution};
use crate::unit::{Binding, Unit};

/// An object whose image is defined.
pub struct Linked {
    pub product: ObjectProduct,
    pub definitions: Definitions,
}

impl Linked {
    /// The symbol of a definition.
    pub fn symbol(&self, definition: &Symbol) -> Result<SymbolId, Error> {
        let id = self.definitions.get(definition);
        Ok(symbol_of(&self.product, *id.ok_or_else(|| Error::internal(format_args!("no {definition:?}")))?))
    }
}

fn symbol_of(product: &ObjectProduct, id: FuncOrDataId) -> SymbolId {
    match id {
        FuncOrDataId::Func(id) => product.function_symbol(id),
        FuncOrDataId::Data(id) => product.data_symbol(id),
    }
}

/// Adds a global symbol, in the place of the import of that name if there is one.
pub fn define(object: &mut Object, symbol: write::Symbol) -> SymbolId {
    match object.symbol_id(&symbol.name).filter(|&id| object.symbol(id).is_undefined()) {
        Some(id) => {
            *object.symbol_mut(id) = symbol;
            id
        }
        None => object.add_symbol(symbol),
    }
}

/// A further name for a place in a definition.
struct Alias {
    name: String,
    target: Symbol,
    /// Whether it stays inside its library: each has a runtime of its own, so C lies between them.
    is_hidden: bool,
    is_weak: bool,
}

pub struct Symbols<'a> {
    unit: &'a Unit,
    aliases: Vec<Alias>,
    /// The first name under which C sees each entry, and whether the entry starts a definition of its own.
    entries: FxHashMap<Symbol, (String, bool)>,
}

impl<'a> Symbols<'a> {
    pub fn new(unit: &'a Unit, image: &Image, exports: Exports) -> Self {
        let mut symbols = Symbols { unit, aliases: Vec::new(), entries: FxHashMap::default() };
        for offer in exports.offers {
            let is_own = !image.aliases.contains_key(&offer.target);
            let is_first = matches!(offer.target, Symbol::CEntry(_) | Symbol::Main(_))
                && !symbols.entries.contains_key(&offer.target);
            symbols.entries.extend(is_first.then(|| (offer.target.clone(), (offer.name.clone(), is_own))));
            if !(is_first && is_own) {
                let (name, target, is_hidden) = (offer.name, offer.target, offer.is_hidden);
                symbols.aliases.push(Alias { name, target, is_hidden, is_weak: false });
            }
        }
        // Another object may define the import that an adapter stands in for, or that an authority belongs to.
        let adapters =
            image.functions.iter().filter(|it| matches!(it.0, Symbol::Function(_) | Symbol::ZeroingUnset(_)));
        let authorities = unit
            .storage()
            .map(|(id, item)| (Symbol::StorageAuthority(id), item.initializer == Initializer::Imported));
        for (target, is_weak) in adapters.map(|(symbol, _)| (symbol.clone(), true)).chain(authorities) {
            if let Resolution::Imported { name, .. } = symbols.resolve(&target) {
                symbols.aliases.push(Alias { name, target, is_hidden: true, is_weak });
            }
        }
        symbols
    }

    fn checked_import(&self, id: FunctionId) -> String {
        let import = self.unit.declaration(id);
        names::checked(import.link_name.as_deref().unwrap_or_default(), &import.signature)
    }

    pub fn resolve(&self, symbol: &Symbol) -> Resolution {
        let near = |name| Resolution::Imported { name, is_near: true };
        let far = |name| Resolution::Imported { name, is_near: false };
        let link_name = |id: ir::StorageId| self.unit.module.storage[id].link_name.as_ref();
        match *symbol {
            Symbol::Routine(routine) => near(names::in_runtime(routine.symbol())),
            Symbol::NoAuthority => near(names::in_runtime(Header::SYMBOLS[0])),
            Symbol::ForeignAuthority => near(names::in_runtime(Header::SYMBOLS[1])),
            Symbol::CFunction(_) | Symbol::Library(_) => far(symbol.name(&self.unit.module)),
            Symbol::ZeroingUnset(id) => near(self.checked_import(id) + names::ZEROING_UNSET),
            Symbol::Function(id) => match self.unit.bindings[id] {
                _ if self.unit.is_variadic_c(id) => far(self.checked_import(id)),
                Binding::Defined | Binding::Tracked(_) | Binding::Direct(_) => Resolution::Anonymous,
                Binding::C | Binding::Described(_) => near(self.checked_import(id)),
                Binding::Linked => far(self.checked_import(id)),
            },
            Symbol::StorageAuthority(id) if let Some(name) = link_name(id) => near(names::authority(name)),
            Symbol::StorageAddress(id) if let Some(name) = link_name(id) => {
                match self.unit.module.storage[id].initializer {
                    Initializer::Imported => far(name.clone()),
                    _ => Resolution::Named(name.clone(), Linkage::Export),
                }
            }
            _ => match self.entries.get(symbol) {
                Some((name, true)) => Resolution::Named(name.clone(), Linkage::Export),
                Some((name, false)) => far(name.clone()),
                None => Resolution::Anonymous,
            },
        }
    }

    pub fn add_aliases(&self, image: &Image, linked: &mut Linked) -> Result<(), Error> {
        for Alias { name, target, is_hidden, is_weak } in &self.aliases {
            let (definition, offset) = image.place(target);
            let whole = linked.product.object.symbol(linked.symbol(definition)?);
            let symbol = write::Symbol {
                name: name.clone().into(),
                value: whole.value + u64::from(offset),
                size: if *definition == Symbol::Authorities { 0 } else { whole.size - u64::from(offset) },
                scope: if *is_hidden { SymbolScope::Linkage } else { SymbolScope::Dynamic },
                weak: *is_weak,
                ..*whole
            };
            define(&mut linked.product.object, symbol);
        }
        // A variadic import is C's, unless its checked name turns out to be defined.
        let object = &mut linked.product.object;
        for id in self.unit.module.declarations.ids().filter(|&id| self.unit.is_variadic_c(id)) {
            if let Some(symbol) = object.symbol_id(self.checked_import(id).as_bytes()) {
                let symbol = object.symbol_mut(symbol);
                (symbol.weak, symbol.scope) = (true, SymbolScope::Linkage);
            }
        }
        Ok(())
    }

    /// Gives local symbols their names, which need not differ, and storage its size without the spare bytes.
    pub fn name_definitions(&self, Linked { product, definitions }: &mut Linked) {
        for (definition, &id) in definitions.iter() {
            let symbol = product.object.symbol_mut(symbol_of(product, id));
            if symbol.is_local() {
                let is_adapter =
                    matches!(*definition, Symbol::Function(id) if self.unit.module.body(id).is_none());
                let suffix = if is_adapter { ".to_c" } else { "" };
                symbol.name = crate::debug::without_nul(&(definition.name(&self.unit.module) + suffix));
            }
            if let Symbol::StorageAddress(id) = *definition {
                symbol.size = size_of(&self.unit.module.storage[id].ty);
            }
        }
    }
}
