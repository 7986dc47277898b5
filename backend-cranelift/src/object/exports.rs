//! The functions that an object exports.

use ir::{
    CallingConvention, Exposure, FunctionId, LibraryFunction, Precedence, TrackedImport, Type,
    VerifiedModule, Visibility,
};
use rustc_hash::FxHashMap;

use super::names;
use crate::abi::internal;
use crate::clif::Symbol;
use crate::unit::as_c;
use crate::{Error, Options};

/// A function that C may call under a symbol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Export {
    /// The function, of either convention.
    pub function: FunctionId,
    /// The symbol.
    pub symbol: String,
}

/// The symbol under which a function gives C a status in place of a trap.
pub fn catching_symbol(symbol: &str) -> String {
    format!("{symbol}_try")
}

/// A global symbol in the text.
pub struct Offer {
    pub name: String,
    pub target: Symbol,
    pub exposure: Exposure,
    /// Whether the function's own address is that of another symbol, whatever becomes of this one.
    pub is_alias: bool,
}

/// The symbols through which our other objects call a function with authority, in place of C's `name`.
fn checked_offers(name: &str, module: &VerifiedModule, id: FunctionId, precedence: Precedence) -> Vec<Offer> {
    let (signature, code) = (&internal::as_c(&module.declarations[id].signature), as_c(module, id));
    // They stay inside their library. Others find the function by the tag of its entry.
    let exposure = Exposure { precedence, visibility: Visibility::Hidden };
    let offer = |name, target| Offer { name, target, exposure, is_alias: true };
    let checked = names::checked(name, signature);
    let mut offers = vec![offer(names::entry(name, signature), Symbol::CEntry(id))];
    if LibraryFunction::named(name).is_some() {
        // A call of a described function does not ask whether the offer holds.
        if precedence == Precedence::Weak {
            return Vec::new();
        }
        offers.push(offer(checked.clone() + names::ZEROING_UNSET, code.clone()));
    }
    offers.push(offer(checked, code));
    offers
}

pub struct Exports {
    pub offers: Vec<Offer>,
}

impl Exports {
    pub fn new(
        module: &VerifiedModule,
        asked: &[Export],
        main: Option<FunctionId>,
        catches: bool,
    ) -> Result<Self, Error> {
        let refuse = |symbol: &str, problem| Error::BadExport { symbol: symbol.into(), problem };
        let mut owners: FxHashMap<&str, Option<Symbol>> = FxHashMap::default();
        owners.extend(
            module.storage.entries().iter().filter_map(|item| Some((item.link_name.as_deref()?, None))),
        );
        let mut offers = Vec::new();
        for (id, declaration) in module.declarations.iter() {
            let (signature, linking) = (&declaration.signature, &declaration.linking);
            let (is_defined, is_c) =
                (module.body(id).is_some(), signature.convention == CallingConvention::SysV64);
            let own = declaration.link_name.iter().map(|name| (name, linking.exposure, false));
            let aliases = linking.aliases.iter().map(|alias| (&alias.link_name, alias.exposure, true));
            for (name, exposure, is_alias) in own.chain(aliases) {
                if is_c {
                    let owner = owners.entry(name).or_default();
                    *owner = is_defined.then_some(Symbol::CEntry(id)).or(owner.take());
                }
                // The runtime relies on the C library's own, and other objects track calls of these names.
                if !is_defined || TrackedImport::from_word(name).is_some() {
                    continue;
                } else if is_c {
                    offers.extend(checked_offers(name, module, id, exposure.precedence));
                    offers.push(Offer { name: name.clone(), target: Symbol::CEntry(id), exposure, is_alias });
                } else {
                    let name = names::checked(name, signature);
                    offers.push(Offer { name, target: Symbol::Function(id), exposure, is_alias });
                }
            }
        }
        let asked =
            asked.iter().map(|export| (&*export.symbol, export.function, Symbol::CEntry(export.function)));
        for (name, function, target) in asked.chain(main.map(|entry| ("main", entry, Symbol::Main(entry)))) {
            let declaration = module.declarations.get(function).filter(|_| module.body(function).is_some());
            let signature = &declaration.ok_or_else(|| refuse(name, "the function has no body"))?.signature;
            if name.is_empty() || name.contains('\0') {
                return Err(refuse(name, "a symbol is not empty and holds no NUL"));
            }
            if TrackedImport::from_word(name).is_some() {
                return Err(refuse(name, "the runtime needs the C library's function of that name"));
            }
            let is_printable = signature.params.is_empty()
                && (signature.ret == Type::Void || signature.ret.bits().is_some());
            if target == Symbol::Main(function) && !is_printable {
                return Err(refuse(
                    name,
                    "an executable's entry takes nothing, and returns a number, a bool or void",
                ));
            }
            match owners.insert(name, Some(target.clone())) {
                Some(owner) if owner.as_ref() == Some(&target) => continue,
                Some(_) => return Err(refuse(name, "something else has that symbol")),
                None => {}
            }
            if target == Symbol::CEntry(function) {
                offers.extend(checked_offers(name, module, function, Precedence::Strong));
            }
            offers.push(Offer { name: name.into(), target, exposure: Exposure::default(), is_alias: false });
        }
        for position in (0..offers.len()).filter(|_| catches) {
            let Offer { ref name, target: Symbol::CEntry(id), exposure, .. } = offers[position] else {
                continue;
            };
            let symbol = catching_symbol(name);
            if owners.contains_key(symbol.as_str()) {
                return Err(refuse(&symbol, "something else has that symbol"));
            } else if !names::is_ours(name) && !module.declarations[id].signature.variadic {
                offers.push(Offer {
                    name: symbol,
                    target: Symbol::CatchingEntry(id),
                    exposure,
                    is_alias: false,
                });
            }
        }
        Ok(Exports { offers })
    }

    /// The functions to compile. Unoptimised code keeps them all, for a debugger to call.
    pub fn roots(&self, module: &VerifiedModule, options: &Options) -> Vec<FunctionId> {
        let offered = self.offers.iter().filter_map(|offer| match offer.target {
            Symbol::Function(id) | Symbol::CEntry(id) | Symbol::Main(id) => Some(id),
            _ => None,
        });
        let kept = module
            .functions
            .iter()
            .map(|function| function.id)
            .filter(|&id| options.debug && !options.optimize || module.declarations[id].linking.is_kept);
        offered.chain(kept).collect()
    }
}
