//! An image in a `JITModule`.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ops::Range;

use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncOrDataId, Linkage};
use runtime::ImageHeader;
use runtime::memory::Authority;
use runtime::trap::{SiteTable, Text};
use rustc_hash::FxHashMap;

use super::arena::Provider;
use super::library::library_address;
use crate::clif::Symbol;
use crate::code::Image;
use crate::debug::{self, Registration};
use crate::link::{self, Resolution};
use crate::unit::Unit;
use crate::{Error, arch};

pub type Addresses = FxHashMap<Symbol, usize>;

/// Frees its memory, which a `JITModule` by itself would leak.
struct OwnedModule(ManuallyDrop<JITModule>);

impl Drop for OwnedModule {
    fn drop(&mut self) {
        // SAFETY: code is dropped only when none of it runs, and the function pointers of its instances have ended.
        unsafe { ManuallyDrop::take(&mut self.0).free_memory() };
    }
}

/// Its sites are registered for as long as it lives.
pub struct Loaded {
    /// Where its functions lie.
    pub extent: Range<usize>,
    /// It lies in the module.
    header: *const ImageHeader,
    _registration: Option<Registration>,
    _module: OwnedModule,
}

// SAFETY: the code and its tables never change.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}

impl Loaded {
    /// Loads an image that has its stubs and tables, and finds in `addresses` what it does not define. Gives the
    /// start of each definition. Debuggers are also told of the writable `storage`.
    pub fn new(
        unit: &Unit,
        image: &mut Image,
        addresses: &Addresses,
        storage: &Addresses,
    ) -> Result<(Self, Addresses), Error> {
        let isa = arch::isa(unit.options.cpu, arch::Setting::Loading)?;
        let mut builder = JITBuilder::with_isa(isa, cranelift_module::default_libcall_names());
        let provider = Provider::new(image)?;
        let extent = provider.code();
        builder.memory_provider(Box::new(provider));
        let mut module = OwnedModule(ManuallyDrop::new(JITModule::new(builder)));
        let names = debug::perf::is_recording()?.then(RefCell::default);
        let definitions =
            link::define(&mut *module.0, image, &|symbol| resolve(unit, addresses, names.as_ref(), symbol))?;
        module.0.finalize_definitions()?;
        let start =
            |(symbol, id): (Symbol, FuncOrDataId)| (symbol, module.0.get_address(&id.into()) as usize);
        let starts: Addresses = definitions.into_iter().map(start).collect();
        let registration = debug::announce(unit, image, &|symbol| {
            let own = storage.get(symbol).or(starts.get(symbol)).copied();
            own.or_else(|| outside(unit, addresses, symbol)).unwrap_or(0)
        })?;
        let header = starts[&Symbol::ImageHeader] as *const ImageHeader;
        // SAFETY: the header is whole now, and stays in the module until `drop` has unregistered its sites.
        unsafe { (*header).sites.register() };
        Ok((Loaded { extent, header, _registration: registration, _module: module }, starts))
    }

    pub fn sites(&self) -> &SiteTable {
        // SAFETY: the header lies in the module, which this owns.
        unsafe { &(*self.header).sites }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: `new` registered them.
        unsafe { self.sites().unregister() };
    }
}

/// The address of what an image does not define.
pub fn outside(unit: &Unit, addresses: &Addresses, symbol: &Symbol) -> Option<usize> {
    match *symbol {
        Symbol::Routine(routine) => Some(routine.address()),
        Symbol::Library(function) => library_address(function),
        Symbol::NoAuthority => Some(Authority::none().bits()),
        Symbol::ForeignAuthority => Some(Authority::foreign().bits()),
        // A variadic function of C's has no code in our convention.
        Symbol::Function(id) if unit.is_variadic_c(id) => Some(0),
        _ => addresses.get(symbol).copied(),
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
    match (outside(unit, addresses, symbol), names) {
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
