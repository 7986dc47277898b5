//! ELF object files, which link with a plain `cc`.

mod assembly;
mod debug;
mod exports;
mod hooks;
mod names;
mod runtime;
mod shared;
mod symbols;
mod wrap;

use cranelift_object::{ObjectBuilder, ObjectModule};
use ir::{FunctionId, Initializer, VerifiedModule};

pub use self::assembly::assembly;
use self::exports::Exports;
pub use self::exports::{Export, catching_symbol};
use self::shared::Shared;
use self::symbols::{Linked, Symbols};
pub use self::wrap::can_wrap;
pub use crate::abi::attempt::catching_signature;
use crate::clif::{Symbol, ThreadItem};
use crate::code::{Data, Image, RelocationKind};
use crate::unit::{Unit, is_common};
use crate::{Error, Options, arch, link, pipeline};

/// Code reaches storage by 32-bit distances.
const MOST_STORAGE: u64 = 1900 << 20;

/// Compiles a module into the bytes of an object file.
///
/// What the module marks external is exported, and so are `exports`. With `main`, the object has a C `main`
/// that calls that function and prints its result.
pub fn compile(
    module: &VerifiedModule,
    options: &Options,
    exports: &[Export],
    main: Option<FunctionId>,
) -> Result<Vec<u8>, Error> {
    let module = &module.with_weak_definitions_imported().map_err(Error::internal)?;
    let exports = Exports::new(module, exports, main, options.catches)?;
    let unit = Unit {
        is_linked_with_c: true,
        runtime_hash: Some(*names::RUNTIME_HASH),
        ..Unit::new(module, *options, &exports.roots(module, options))
    };
    let entries = exports.offers.iter().map(|offer| offer.target.clone());
    let entries: Vec<_> = entries.chain(hooks::entries(options).into_iter().flatten()).collect();
    let image = pipeline::build(&unit, &entries)?;
    crate::pass::timed(crate::pass::LINK, || write(&unit, image, exports))
}

fn write(unit: &Unit, mut image: Image, exports: Exports) -> Result<Vec<u8>, Error> {
    add_data(unit, &mut image)?;
    let mut symbols = Symbols::new(unit, &image, exports);
    let shared = Shared::take(unit, &mut image, &mut symbols);
    let isa = arch::isa(unit.options.cpu, arch::Setting::Plain)?;
    let mut module =
        ObjectModule::new(ObjectBuilder::new(isa, "whale", cranelift_module::default_libcall_names())?);
    let mut definitions = link::define(&mut module, &mut image, &|symbol| symbols.resolve(symbol))?;
    shared.declare(&mut module, &mut definitions)?;

    // What follows is beyond a `Module`.
    let mut linked = Linked { product: module.finish(), definitions };
    shared.define(unit, &mut image, &mut linked.product)?;
    symbols.expose_link_names(&mut linked.product.object);
    symbols.add_aliases(&image, &mut linked)?;
    let unwind = runtime::add(&mut linked.product.object)?;
    debug::add(unit, &image, &mut linked, unwind)?;
    hooks::add(unit, &image, &mut linked)?;
    symbols.name_definitions(&mut linked);
    linked.product.emit().map_err(Error::internal)
}

/// Adds the storage, the tables, and a word for each authority.
fn add_data(unit: &Unit, image: &mut Image) -> Result<(), Error> {
    let mut total = 0;
    for (id, item) in
        unit.storage().filter(|(_, item)| item.initializer != Initializer::Imported && !is_common(item))
    {
        let (room, align) = link::storage_layout(item)?;
        total += room + align;
        if total > MOST_STORAGE {
            let what = "an object's storage (1900 MiB)";
            return Err(Error::Limit { name: item.name.clone(), what, location: item.location });
        }
        image.data.push((Symbol::StorageAddress(id), link::storage_data(unit, item)?));
    }
    add_thread_storage(unit, image)?;
    // Headers lie in the runtime, so that they outlast a library that is unloaded.
    let mut words = Vec::new();
    for (authority, bits) in link::add_tables(unit, image).authorities {
        image.aliases.insert(authority, (Symbol::Authorities, words.len() as u32));
        words.extend(bits.to_le_bytes());
    }
    image.data.push((Symbol::Authorities, Data { is_writable: true, ..Data::constant(words) }));
    let relocations = image.functions.iter_mut().flat_map(|(_, code)| &mut code.relocations);
    relocations.filter(|it| it.target.is_authority()).for_each(|it| it.kind = RelocationKind::Load);
    Ok(())
}

/// Gives the thread-local items that C can name their place in the system's storage, and a way to it.
fn add_thread_storage(unit: &Unit, image: &mut Image) -> Result<(), Error> {
    for ThreadItem { id, is_imported, .. } in
        unit.storage().filter_map(|(id, _)| unit.thread_item(id)).filter(|it| it.is_shared)
    {
        image.functions.push((Symbol::ThreadLocator(id), arch::stubs::locate(Symbol::ThreadStorage(id))));
        if !is_imported {
            let data = link::storage_data(unit, &unit.module.storage[id])?;
            image
                .data
                .push((Symbol::ThreadStorage(id), Data { is_writable: true, is_thread_local: true, ..data }));
        }
    }
    Ok(())
}
