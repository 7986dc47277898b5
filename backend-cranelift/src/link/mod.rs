//! Gathers compiled functions and their data into an image, and defines that in a [`cranelift_module::Module`].

mod define;
mod shape;
mod sites;
mod statics;

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::define::{Definitions, Resolution, define};
pub use self::sites::place;
pub use self::statics::{Word, add_sites, add_tables, initial_bytes, pointers, storage_data, storage_layout};
use crate::clif::Symbol;
use crate::code::{Code, Data, Image};
use crate::unit::{Unit, as_c};
use crate::{Error, arch};

/// Distances must fit 32 bits, with room to spare for whatever else is linked.
const LARGEST: u64 = 1 << 30;

/// The functions, and the constants that they name. [`add_tables`] adds the rest.
pub fn image(unit: &Unit, functions: Vec<(Symbol, Code)>) -> Result<Image, Error> {
    if functions.iter().map(|(_, code)| u64::from(code.end() + code.align)).sum::<u64>() > LARGEST {
        let what = "the size of code (1 GiB)";
        return Err(Error::Limit { name: "the module".into(), what, location: Default::default() });
    }
    let mut image = Image { functions, ..Image::default() };
    let mut known = FxHashSet::default();
    for relocation in image.functions.iter().flat_map(|(_, code)| &code.relocations) {
        if let Symbol::Shape(ty) = &relocation.target
            && known.insert(ty)
        {
            image.data.push((relocation.target.clone(), Data::constant(shape::encode(ty))));
        }
    }
    if unit.options.debug {
        connect_thunks(unit, &mut image);
    }
    add_tags(unit, &mut image);
    Ok(image)
}

/// Tags each entry for C, or the debug thunk that takes its place.
fn add_tags(unit: &Unit, image: &mut Image) {
    let entries = image.functions.iter().filter_map(|(symbol, _)| {
        let Symbol::CEntry(id) = *symbol else { return None };
        Some((image.place(symbol).0.clone(), (unit.tag(&unit.declaration(id).signature)?, id)))
    });
    let tags: FxHashMap<_, _> = entries.collect();
    for (symbol, code) in &mut image.functions {
        tags.get(symbol).inspect(|&&(tag, id)| arch::stubs::add_tag(code, tag, as_c(&unit.module, id)));
    }
}

/// See [`Symbol::ThunkTarget`].
fn connect_thunks(unit: &Unit, image: &mut Image) {
    let defined: FxHashSet<&Symbol> = image.functions.iter().map(|(symbol, _)| symbol).collect();
    for (symbol, code) in image.functions.iter().filter(|(_, code)| code.entry != 0) {
        let Symbol::Function(id) = *symbol else { continue };
        let main = (unit.declaration(id).name == "main").then_some(Symbol::Main(id));
        let for_c = main.into_iter().chain([Symbol::CEntry(id)]).find(|entry| defined.contains(entry));
        let body = (symbol.clone(), code.entry);
        image.aliases.insert(Symbol::ThunkTarget(id), for_c.clone().map_or(body.clone(), |entry| (entry, 0)));
        image.aliases.extend(for_c.map(|entry| (entry, (symbol.clone(), 0))));
        image.aliases.insert(symbol.clone(), body);
    }
}
