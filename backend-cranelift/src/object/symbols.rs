//! The ELF symbol behind each of ours.
//!
//! A `Module` has no aliases, and no symbols that are both weak and hidden. It takes those for imports, and they
//! are defined once it has finished.

use cranelift_module::{FuncOrDataId, Linkage};
use cranelift_object::ObjectProduct;
use cranelift_object::object::write::{self, Object, SymbolId};
use cranelift_object::object::{SymbolFlags, SymbolKind, SymbolScope, elf};
use ir::{Exposure, FunctionId, Initializer, Precedence, Visibility};
use runtime::memory::Header;
use rustc_hash::FxHashMap;

use super::exports::Exports;
use super::names;
use crate::clif::Symbol;
use crate::clif::size_of;
use crate::code::Image;
use crate::link::{Definitions, Resolution};
use crate::unit::{Binding, Reach, Unit, is_common};
use crate::{Error, arch};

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
    exposure: Exposure,
}

/// That of a name which only our objects know. Other libraries find a function by its tag.
fn internal(is_weak: bool) -> Exposure {
    let precedence = if is_weak { Precedence::Weak } else { Precedence::Strong };
    Exposure { precedence, visibility: Visibility::Hidden }
}

fn expose(object: &mut Object, id: SymbolId, Exposure { precedence, visibility }: Exposure) {
    let symbol = object.symbol_mut(id);
    symbol.weak = precedence == Precedence::Weak;
    symbol.scope = if visibility == Visibility::Hidden { SymbolScope::Linkage } else { SymbolScope::Dynamic };
    symbol.flags = SymbolFlags::None;
    let is_common = symbol.is_common();
    if let SymbolFlags::Elf { st_info, st_other } = object.symbol_flags_mut(id) {
        if visibility == Visibility::Protected {
            *st_other = elf::STV_PROTECTED;
        }
        // Not every linker knows `STT_COMMON`.
        if is_common {
            *st_info = elf::STB_GLOBAL << 4 | elf::STT_OBJECT;
        }
    }
}

pub struct Symbols<'a> {
    unit: &'a Unit,
    aliases: Vec<Alias>,
    /// The first name under which C sees each entry, and whether the entry starts a definition of its own.
    entries: FxHashMap<Symbol, (String, bool)>,
    /// The names of the adapters that are [shared](super::shared).
    pub shared: FxHashMap<Symbol, String>,
}

impl<'a> Symbols<'a> {
    pub fn new(unit: &'a Unit, image: &Image, exports: Exports) -> Self {
        let mut symbols = Symbols {
            unit,
            aliases: Vec::new(),
            entries: FxHashMap::default(),
            shared: FxHashMap::default(),
        };
        for offer in exports.offers {
            let is_own = !image.aliases.contains_key(&offer.target);
            let is_first =
                matches!(offer.target, Symbol::CEntry(_) | Symbol::CatchingEntry(_) | Symbol::Main(_))
                    && !offer.is_alias
                    && !symbols.entries.contains_key(&offer.target);
            symbols.entries.extend(is_first.then(|| (offer.target.clone(), (offer.name.clone(), is_own))));
            if !(is_first && is_own) {
                symbols.aliases.push(Alias {
                    name: offer.name,
                    target: offer.target,
                    exposure: offer.exposure,
                });
            }
        }
        // Another object may define the import that an adapter stands in for, or that an authority belongs to.
        let adapters =
            image.functions.iter().filter(|it| matches!(it.0, Symbol::Function(_) | Symbol::ZeroingUnset(_)));
        let authorities = unit.storage().map(|(id, item)| {
            (Symbol::StorageAuthority(id), item.initializer == Initializer::Imported || is_common(item))
        });
        for (target, is_weak) in adapters.map(|(symbol, _)| (symbol.clone(), true)).chain(authorities) {
            if let Resolution::Imported { name, .. } = symbols.resolve(&target) {
                symbols.aliases.push(Alias { name, target, exposure: internal(is_weak) });
            }
        }
        for (id, item) in unit.storage() {
            for ir::Alias { link_name, exposure } in &item.linking.aliases {
                let target =
                    if item.thread_local { Symbol::ThreadStorage(id) } else { Symbol::StorageAddress(id) };
                let name = link_name.clone();
                symbols.aliases.push(Alias { name, target, exposure: *exposure });
                // What takes the place of a weak alias may be C's, and has no authority to put in the place of this.
                if exposure.precedence == Precedence::Strong {
                    let (name, target) = (names::authority(link_name), Symbol::StorageAuthority(id));
                    symbols.aliases.retain(|import| import.name != name);
                    symbols.aliases.push(Alias { name, target, exposure: internal(false) });
                }
            }
        }
        symbols
    }

    fn checked_import(&self, id: FunctionId) -> String {
        let import = self.unit.declaration(id);
        names::checked(import.link_name.as_deref().unwrap_or_default(), &import.signature)
    }

    fn offered_entry(&self, id: FunctionId) -> String {
        let import = self.unit.declaration(id);
        names::entry(import.link_name.as_deref().unwrap_or_default(), &import.signature)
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
            Symbol::Offered(id) => far(self.checked_import(id)),
            Symbol::OfferedEntry(id) => far(self.offered_entry(id)),
            Symbol::Function(id) => match self.unit.bindings[id] {
                _ if self.unit.is_variadic_c(id) => far(self.checked_import(id)),
                Binding::Defined | Binding::Tracked(_) | Binding::Direct(_) | Binding::C => {
                    Resolution::Anonymous
                }
                Binding::Described(_) => near(self.checked_import(id)),
                Binding::Linked => far(self.checked_import(id)),
            },
            Symbol::StorageAuthority(id) if let Some(name) = link_name(id) => near(names::authority(name)),
            Symbol::StorageAddress(id) if self.unit.module.storage[id].thread_local => Resolution::Anonymous,
            Symbol::StorageAddress(id) | Symbol::ThreadStorage(id) if let Some(name) = link_name(id) => {
                match self.unit.module.storage[id].initializer {
                    Initializer::Imported => far(name.clone()),
                    _ if is_common(&self.unit.module.storage[id]) => far(name.clone()),
                    _ => Resolution::Named(name.clone(), Linkage::Export),
                }
            }
            _ if let Some(name) = self.shared.get(symbol) => near(name.clone()),
            _ => match self.entries.get(symbol) {
                Some((name, true)) => Resolution::Named(name.clone(), Linkage::Export),
                Some((name, false)) => far(name.clone()),
                None => Resolution::Anonymous,
            },
        }
    }

    pub fn add_aliases(&self, image: &Image, linked: &mut Linked) -> Result<(), Error> {
        for Alias { name, target, exposure } in &self.aliases {
            let (definition, offset) = image.place(target);
            let whole = linked.product.object.symbol(linked.symbol(definition)?);
            let size = match *definition {
                Symbol::Authorities => 0,
                Symbol::StorageAddress(id) | Symbol::ThreadStorage(id) => {
                    size_of(&self.unit.module.storage[id].ty)
                }
                // Debuggers and profilers prefer a symbol that has a size, which the plain name should be.
                _ if names::is_ours(name) => 0,
                _ => whole.size - u64::from(offset),
            };
            let symbol = write::Symbol {
                name: name.clone().into(),
                value: whole.value + u64::from(offset),
                size,
                ..*whole
            };
            let symbol = define(&mut linked.product.object, symbol);
            expose(&mut linked.product.object, symbol, *exposure);
        }
        // An import is C's, unless the names of an offer turn out to be defined.
        let object = &mut linked.product.object;
        for id in self.unit.functions(Reach::Called).filter(|&id| self.unit.takes_offer(id)) {
            for name in [self.checked_import(id), self.offered_entry(id)] {
                if let Some(symbol) =
                    object.symbol_id(name.as_bytes()).filter(|&it| object.symbol(it).is_undefined())
                {
                    expose(object, symbol, internal(true));
                }
            }
        }
        Ok(())
    }

    /// Gives each link name its precedence and visibility, and asks the linker for common storage.
    pub fn expose_link_names(&self, object: &mut Object) {
        let module = &self.unit.module;
        let functions =
            module.declarations.entries().iter().map(|it| (&it.link_name, it.linking.exposure, None));
        let storage =
            module.storage.entries().iter().map(|it| (&it.link_name, it.linking.exposure, Some(it)));
        for (name, exposure, item) in functions.chain(storage).filter(|it| it.1 != Exposure::default()) {
            let Some(id) = name.as_ref().and_then(|name| object.symbol_id(name.as_bytes())) else { continue };
            if let Some(item) = item.filter(|item| is_common(item)) {
                let symbol = object.symbol_mut(id);
                (symbol.kind, symbol.section) = (SymbolKind::Data, write::SymbolSection::Common);
                (symbol.value, symbol.size) = (item.align.into(), size_of(&item.ty).max(1));
            }
            expose(object, id, exposure);
        }
    }

    /// Gives local symbols their names, which need not differ, and storage its size without the spare bytes.
    pub fn name_definitions(&self, Linked { product, definitions }: &mut Linked) {
        for (definition, &id) in definitions.iter() {
            let symbol = product.object.symbol_mut(symbol_of(product, id));
            if symbol.is_local() {
                let (unit, name) = (self.unit, definition.name(&self.unit.module));
                symbol.name = crate::debug::without_nul(&match *definition {
                    Symbol::Function(id) if unit.takes_offer(id) && unit.options.debug => {
                        arch::stubs::TRANSPARENT_NAME.into()
                    }
                    Symbol::Function(id) if unit.takes_offer(id) => name + ".choice",
                    Symbol::Function(id) if unit.module.body(id).is_none() => name + ".to_c",
                    _ => name,
                });
            }
            if let Symbol::StorageAddress(id) | Symbol::ThreadStorage(id) = *definition {
                symbol.size = size_of(&self.unit.module.storage[id].ty);
            }
        }
    }
}
