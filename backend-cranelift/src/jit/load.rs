//! Puts an image into a `JITModule`, and gives its program storage.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::Linkage;
use ir::{Initializer, Storage, StorageId, VerifiedModule};
use runtime::memory::{Authority, Pointer};
use runtime::trap::Text;
use runtime::{Context, ImageHeader, StaticItem};
use rustc_hash::FxHashMap;

use super::library::library_address;
use super::memory::{Block, Provider};
use super::slots::Filled;
use super::stubs;
use crate::clif::Symbol;
use crate::code::Image;
use crate::debug::{self, Registration};
use crate::link::{self, Resolution, initial_bytes};
use crate::unit::Unit;
use crate::{Error, arch};

type Addresses = FxHashMap<Symbol, usize>;

/// Frees its memory, which a `JITModule` by itself would leak.
struct OwnedModule(ManuallyDrop<JITModule>);

impl Drop for OwnedModule {
    fn drop(&mut self) {
        // SAFETY: a program is dropped only when none of its code runs, and its function pointers have ended.
        unsafe { ManuallyDrop::take(&mut self.0).free_memory() };
    }
}

/// A program's code, its storage and its headers.
pub struct Loaded {
    pub addresses: Addresses,
    /// Present once they are published.
    pub slots: Option<Arc<Filled>>,
    /// The address and room of each item that the module does not hold, ascending.
    storage: Vec<(StorageId, usize, usize)>,
    /// Those whose authority has not ended.
    items: Vec<StaticItem>,
    /// It lies in the module. Its sites are registered.
    header: *const ImageHeader,
    _registration: Option<Registration>,
    _module: OwnedModule,
    _block: Block,
    _imports: Box<dyn Send + Sync>,
}

// SAFETY: the code and tables never change, and storage is used only under the lock of the program's group.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: `new` registered them.
        unsafe { self.header().sites.unregister() };
    }
}

impl Loaded {
    /// Loads the image, given the addresses of its imports and what keeps those alive. Its headers are taken from
    /// the context, and stay blank until [`Self::initialize`].
    pub fn new(
        unit: &Unit,
        mut image: Image,
        mut addresses: Addresses,
        parts: &[ir::Part],
        imports: Box<dyn Send + Sync>,
        context: &Context,
    ) -> Result<Self, Error> {
        addresses.reserve(2 * unit.module.storage.len() + image.functions.len());
        let (block, storage) = place_storage(unit, &mut image)?;
        addresses.extend(storage.iter().map(|&(id, address, _)| (Symbol::StorageAddress(id), address)));
        stubs::add(&mut image);
        for (symbol, bits) in link::add_tables(unit, &mut image) {
            addresses.insert(symbol, context.reserve_static(bits).ok_or(Error::OutOfMemory)?.bits());
        }
        for &ir::Part { item, whole, offset } in parts {
            let address = addresses[&Symbol::StorageAddress(whole)] + offset as usize;
            let authority = addresses[&Symbol::StorageAuthority(whole)];
            addresses.extend([
                (Symbol::StorageAddress(item), address),
                (Symbol::StorageAuthority(item), authority),
            ]);
        }

        let isa = arch::isa(unit.options.cpu, arch::Setting::Loading)?;
        let mut builder = JITBuilder::with_isa(isa, cranelift_module::default_libcall_names());
        builder.memory_provider(Box::new(Provider::new(&image)?));
        let mut module = OwnedModule(ManuallyDrop::new(JITModule::new(builder)));
        let names = debug::perf::is_recording()?.then(RefCell::default);
        let definitions = link::define(&mut *module.0, &mut image, &|symbol| {
            resolve(unit, &addresses, names.as_ref(), symbol)
        })?;
        module.0.finalize_definitions()?;

        let start = |definition: &Symbol| match definitions.get(definition) {
            Some(&id) => module.0.get_address(&id.into()) as usize,
            None => addresses.get(definition).copied().unwrap_or(0),
        };
        let registration = debug::announce(unit, &image, &start)?;
        let header = start(&Symbol::ImageHeader) as *const ImageHeader;
        for (symbol, id) in definitions {
            let address = module.0.get_address(&id.into()) as usize + image.place(&symbol).1 as usize;
            addresses.insert(symbol, address);
        }
        // SAFETY: the header is whole now, and stays in the module until `drop` has unregistered its sites.
        let items = unsafe {
            (*header).sites.register();
            (*header).items().to_vec()
        };
        Ok(Loaded {
            addresses,
            slots: None,
            storage,
            items,
            header,
            _registration: registration,
            _module: module,
            _block: block,
            _imports: imports,
        })
    }

    fn header(&self) -> &ImageHeader {
        // SAFETY: it lies in the module, which this owns.
        unsafe { &*self.header }
    }

    /// Gives the storage its initial values, and fills the headers. `context` is the group's, and idle.
    pub fn initialize(&self, module: &VerifiedModule, context: &Context, again: bool) -> Result<(), Error> {
        // What cannot change may be in use by calls that take no lock.
        let changes = |item: &&StaticItem| {
            !again
                || (item.authority.bits() & Authority::READ_ONLY == 0
                    && self.storage.binary_search_by_key(&item.address, |it| it.1).is_ok())
        };
        self.end_thread_locals(context);
        let items = self.items.iter().filter(changes).copied();
        for &(id, address, room) in
            self.storage.iter().filter(|(id, ..)| !(again && module.storage[*id].readonly))
        {
            // SAFETY: the item has that room in the block, and the caller holds the group's lock.
            let bytes = unsafe { std::slice::from_raw_parts_mut(address as *mut u8, room) };
            if again {
                bytes.fill(0);
            }
            initial_bytes(&module.storage[id], |offset, part| {
                bytes[offset..offset + part.len()].copy_from_slice(part)
            });
        }
        for cell in self.header().cells() {
            // SAFETY: the cell lies in a storage item, as the verifier has checked.
            unsafe { (cell.cell.address as *mut usize).write_unaligned(cell.value().address) };
        }
        // SAFETY: the tables hold the addresses at which everything lies.
        unsafe { context.install(&self.header().sites, items, self.header().cells().iter().copied()) }
            .then_some(())
            .ok_or(Error::OutOfMemory)
    }

    /// Ends all pointers to the program's functions, or else to its storage. `context` is the group's.
    pub fn end(&mut self, context: &Context, functions: bool) {
        if !functions {
            self.end_thread_locals(context);
        }
        let ending =
            self.items.extract_if(.., |item| (item.authority.bits() & Authority::FUNCTION != 0) == functions);
        // SAFETY: `new` reserved each in this group, and they are taken out so that none ends twice.
        ending.for_each(|item| unsafe { context.end_static(item.authority) });
    }

    /// Calls from the host count as one thread. The copies of other threads end with those.
    fn end_thread_locals(&self, context: &Context) {
        context.end_thread_locals(|template| self.items.iter().any(|item| item.authority.bits() == template));
    }

    /// A pointer to a storage item.
    pub fn storage(&self, id: StorageId) -> Option<Pointer> {
        // SAFETY: the authority is this program's, or one of its imports.
        let authority = unsafe { Authority::from_bits(*self.addresses.get(&Symbol::StorageAuthority(id))?) };
        Some(Pointer { address: *self.addresses.get(&Symbol::StorageAddress(id))?, authority })
    }
}

/// The module looks up no name, so none can be missing. It gets names only for `perf`, each with a number if
/// another has it too.
fn resolve(
    unit: &Unit,
    addresses: &Addresses,
    names: Option<&RefCell<FxHashMap<String, usize>>>,
    symbol: &Symbol,
) -> Resolution {
    let address = match *symbol {
        Symbol::Routine(routine) => Some(routine.address()),
        Symbol::Library(function) => library_address(function),
        Symbol::NoAuthority => Some(Authority::none().bits()),
        Symbol::ForeignAuthority => Some(Authority::foreign().bits()),
        // A variadic function of C's has no code in our convention.
        Symbol::Function(id) if unit.is_variadic_c(id) => Some(0),
        _ => addresses.get(symbol).copied(),
    };
    match (address, names) {
        (Some(address), _) => Resolution::Address(address),
        (None, None) => Resolution::Anonymous,
        (None, Some(names)) => {
            let (name, mut names) = (Text(&symbol.name(&unit.module)).to_string(), names.borrow_mut());
            let uses = *names.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1);
            // No other name holds a tab, which `Text` escapes.
            Resolution::Named(if uses == 1 { name } else { format!("{name}\t{uses}") }, Linkage::Local)
        }
    }
}

/// Whether the module holds an item. It would write every zero, and pointers may lead to writable storage.
fn is_constant_data(unit: &Unit, item: &Storage, (room, align): (u64, u64)) -> bool {
    let mut written = 0;
    initial_bytes(item, |_, bytes| written += bytes.len() as u64);
    // The parts of a section need its address before the module has one.
    item.readonly
        && item.linking.section.is_none()
        && room + align <= 2 * written + 64
        && link::pointers(unit, item).next().is_none()
}

type Placed = Vec<(StorageId, usize, usize)>;

/// Adds the constants to the image, and gives each other item an address and room, in ascending order.
fn place_storage(unit: &Unit, image: &mut Image) -> Result<(Block, Placed), Error> {
    let mut ours = Vec::new();
    for (id, item) in unit.storage().filter(|(_, item)| item.initializer != Initializer::Imported) {
        match link::storage_layout(item)? {
            layout if is_constant_data(unit, item, layout) => {
                image.data.push((Symbol::StorageAddress(id), link::storage_data(unit, item)?))
            }
            layout => ours.push((id, layout)),
        }
    }
    let mut block = Block::new(ours.iter().map(|(_, layout)| *layout))?;
    let placed =
        ours.into_iter().map(|(id, (room, align))| Some((id, block.take(room, align)?, room as usize)));
    let placed = placed.collect::<Option<_>>().ok_or(Error::OutOfMemory)?;
    Ok((block, placed))
}
