//! The functions that an object exports.

use ir::{
    CallingConvention, FunctionId, FunctionSignature, LibraryFunction, TrackedImport, Type, VerifiedModule,
};
use rustc_hash::FxHashMap;

use super::names;
use crate::clif::Symbol;
use crate::{Error, Options};

/// A function that C may call under a symbol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Export {
    /// The function, of either convention.
    pub function: FunctionId,
    /// The symbol.
    pub symbol: String,
}

/// A global symbol in the text.
pub struct Offer {
    pub name: String,
    pub target: Symbol,
    /// Whether it stays inside its library: each has a runtime of its own, so C lies between them.
    pub is_hidden: bool,
}

pub struct Exports {
    pub offers: Vec<Offer>,
}

impl Exports {
    pub fn new(module: &VerifiedModule, asked: &[Export], main: Option<FunctionId>) -> Result<Self, Error> {
        let refuse = |symbol: &str, problem| Error::BadExport { symbol: symbol.into(), problem };
        let mut owners: FxHashMap<&str, Option<Symbol>> = FxHashMap::default();
        owners.extend(
            module.storage.entries().iter().filter_map(|item| Some((item.link_name.as_deref()?, None))),
        );
        let mut offers = Vec::new();
        for (id, declaration) in module.declarations.iter() {
            let Some(name) = &declaration.link_name else { continue };
            let (is_defined, is_c) =
                (module.body(id).is_some(), declaration.signature.convention == CallingConvention::SysV64);
            if is_c {
                owners.insert(name, is_defined.then_some(Symbol::CEntry(id)));
            }
            // The runtime relies on the C library's own, and other objects track calls of these names.
            if is_defined && TrackedImport::from_word(name).is_none() {
                offers.push(Offer {
                    name: names::checked(name, &declaration.signature),
                    target: Symbol::Function(id),
                    is_hidden: is_c,
                });
                offers.extend(LibraryFunction::of(declaration).map(|_| Offer {
                    name: names::checked(name, &declaration.signature) + names::ZEROING_UNSET,
                    target: Symbol::Function(id),
                    is_hidden: true,
                }));
                offers.extend(is_c.then(|| Offer {
                    name: name.clone(),
                    target: Symbol::CEntry(id),
                    is_hidden: false,
                }));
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
                let as_c = FunctionSignature { convention: CallingConvention::SysV64, ..signature.clone() };
                offers.push(Offer {
                    name: names::checked(name, &as_c),
                    target: Symbol::Function(function),
                    is_hidden: true,
                });
            }
            offers.push(Offer { name: name.into(), target, is_hidden: false });
        }
        Ok(Exports { offers })
    }

    /// The functions to compile. Unoptimised code keeps them all, for a debugger to call.
    pub fn roots(&self, module: &VerifiedModule, options: &Options) -> Vec<FunctionId> {
        let offered = self.offers.iter().filter_map(|offer| match offer.target {
            Symbol::Function(id) | Symbol::Main(id) => Some(id),
            _ => None,
        });
        let kept = module
            .functions
            .iter()
            .map(|function| function.id)
            .filter(|_| options.debug && !options.optimize);
        offered.chain(kept).collect()
    }
}
