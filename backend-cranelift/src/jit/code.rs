//! An image in a `JITModule`, which all instances of a program share.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;

use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::Linkage;
use ir::{FunctionId, Initializer, Storage, StorageId, VerifiedModule};
use runtime::ImageHeader;
use runtime::memory::Authority;
use runtime::trap::{SiteTable, Text};
use rustc_hash::FxHashMap;

use super::Limits;
use super::arena::{Block, Provider};
use super::imports::Bound;
use super::library::library_address;
use super::slots::Slots;
use super::stubs;
use crate::clif::Symbol;
use crate::code::Image;
use crate::debug::{self, Registration};
use crate::link::{self, Resolution, Word, initial_bytes};
use crate::unit::{Binding, Reach, Unit};
use crate::{Error, arch};

type Addresses = FxHashMap<Symbol, usize>;

/// Frees its memory, which a `JITModule` by itself would leak.
struct OwnedModule(ManuallyDrop<JITModule>);

impl Drop for OwnedModule {
    fn drop(&mut self) {
        // SAFETY: code is dropped only when none of it runs, and the function pointers of its instances have ended.
        unsafe { ManuallyDrop::take(&mut self.0).free_memory() };
    }
}

/// How an instance comes by the word in one of its slots.
#[derive(Clone, Copy)]
pub enum Origin {
    Fixed(usize),
    /// An offset in its block of storage.
    Block(usize),
    /// A new header, with these bits in its authority.
    Header(usize),
    /// What an earlier slot holds, plus an offset.
    Part(usize, usize),
    /// A slot of one of the programs that it links.
    Linked {
        program: usize,
        slot: usize,
    },
}

/// A word of a table: a number, plus what a slot holds.
#[derive(Clone, Copy)]
pub struct Term {
    slot: Option<usize>,
    number: usize,
}

impl Term {
    pub fn value(self, words: &[usize]) -> usize {
        self.slot.map_or(0, |slot| words[slot]).wrapping_add(self.number)
    }
}

/// What the calls of a program need.
#[derive(Clone, Copy)]
pub struct Habits {
    /// Whether nothing that it can name changes, so that calls need no lock.
    pub is_stateless: bool,
    /// Whether an address that one call gives as a number may regain a heap block in a later one.
    pub puns: bool,
    /// Whether pointers may pass between it and C.
    pub meets_c: bool,
}

/// A program's machine code, and the plan of an instance.
pub struct Code {
    pub module: VerifiedModule,
    pub limits: Limits,
    pub habits: Habits,
    /// Those that other programs can import.
    pub exports: FxHashMap<String, FunctionId>,
    pub addresses: Addresses,
    pub slots: Arc<Slots>,
    /// Counted from its first.
    pub slot_of: FxHashMap<Symbol, usize>,
    pub origins: Vec<Origin>,
    /// The size and alignment of an instance's block, and the offset and room of each item in it, ascending.
    pub block: (u64, u64),
    pub storage: Vec<(StorageId, usize, usize)>,
    pub items: Vec<Term>,
    pub cells: Vec<Term>,
    /// Where its functions lie.
    pub extent: Range<usize>,
    /// It lies in the module. Its sites are registered.
    header: *const ImageHeader,
    _registration: Option<Registration>,
    _module: OwnedModule,
    _imports: Box<dyn Send + Sync>,
}

// SAFETY: the code and its tables never change.
unsafe impl Send for Code {}
// SAFETY: as above.
unsafe impl Sync for Code {}

impl Drop for Code {
    fn drop(&mut self) {
        // SAFETY: `load` registered them.
        unsafe { self.sites().unregister() };
    }
}

/// What code takes from slots: all that differs between instances.
pub fn slot_symbols(unit: &Unit) -> Result<Vec<Symbol>, Error> {
    let mut symbols: Vec<_> = unit.functions(Reach::Pointed).map(Symbol::FunctionAuthority).collect();
    // The parts of a section come after the whole.
    let (imported, own): (Vec<_>, _) =
        unit.storage().partition(|(_, item)| item.initializer == Initializer::Imported);
    for (id, item) in own.into_iter().chain(imported) {
        symbols.push(Symbol::StorageAuthority(id));
        symbols.extend((!is_constant_data(unit, item)?).then_some(Symbol::StorageAddress(id)));
    }
    Ok(symbols)
}

impl Code {
    /// Loads an image whose code takes the `unit`'s [`slot_symbols`] from these slots. Gives the block
    /// for the first instance too, of which debuggers are told.
    pub fn load(
        unit: &Unit,
        mut image: Image,
        (slots, symbols): (Slots, Vec<Symbol>),
        (mut bound, parts): (Bound, &[ir::Part]),
        (limits, habits): (Limits, Habits),
    ) -> Result<(Self, Block), Error> {
        let slot_of: FxHashMap<Symbol, usize> = symbols.into_iter().zip(0..).collect();
        let (mut addresses, mut origins) =
            (std::mem::take(&mut bound.addresses), vec![Origin::Fixed(0); slot_of.len()]);
        let (block, storage) = place_storage(unit, &mut image)?;
        stubs::add(&mut image);
        let statics = link::add_tables(unit, &mut image);
        let placed =
            storage.iter().map(|&(id, offset, _)| (Symbol::StorageAddress(id), Origin::Block(offset)));
        let headers = statics.authorities.into_iter().map(|(symbol, bits)| (symbol, Origin::Header(bits)));
        let parts = parts.iter().flat_map(|&ir::Part { item, whole, offset }| {
            [(Symbol::StorageAddress as fn(_) -> _, offset as usize), (Symbol::StorageAuthority, 0)]
                .map(|(symbol, offset)| (symbol(item), Origin::Part(slot_of[&symbol(whole)], offset)))
        });
        for (symbol, origin) in placed.chain(headers).chain(parts).chain(std::mem::take(&mut bound.storage)) {
            slot_of.get(&symbol).inspect(|&&slot| origins[slot] = origin);
        }

        let isa = arch::isa(unit.options.cpu, arch::Setting::Loading)?;
        let mut builder = JITBuilder::with_isa(isa, cranelift_module::default_libcall_names());
        let provider = Provider::new(&image)?;
        let extent = provider.code();
        builder.memory_provider(Box::new(provider));
        let mut module = OwnedModule(ManuallyDrop::new(JITModule::new(builder)));
        let names = debug::perf::is_recording()?.then(RefCell::default);
        let definitions = link::define(&mut *module.0, &mut image, &|symbol| {
            resolve(unit, &addresses, names.as_ref(), symbol)
        })?;
        module.0.finalize_definitions()?;

        let start = |definition: &Symbol| match definitions.get(definition) {
            Some(&id) => module.0.get_address(&id.into()) as usize,
            None => {
                if let Resolution::Address(address) = resolve(unit, &addresses, None, definition) {
                    address
                } else {
                    0
                }
            }
        };
        let term = |word: Word| match word {
            Word::Number(number) => Term { slot: None, number: number as usize },
            Word::Address(symbol, addend) => {
                let (slot, (definition, offset)) = (slot_of.get(&symbol).copied(), image.place(&symbol));
                let fixed = if slot.is_some() { 0 } else { start(definition) + offset as usize };
                Term { slot, number: fixed.wrapping_add(addend as usize) }
            }
        };
        let [items, cells] =
            [statics.items, statics.cells].map(|words| words.into_iter().map(term).collect());
        let (header, first_block) =
            (start(&Symbol::ImageHeader) as *const ImageHeader, Block::aligned(block)?);
        let in_block: FxHashMap<_, _> = storage
            .iter()
            .map(|&(id, offset, _)| (Symbol::StorageAddress(id), first_block.start() + offset))
            .collect();
        let registration = debug::announce(unit, &image, &|symbol| {
            in_block.get(symbol).copied().unwrap_or_else(|| start(symbol))
        })?;
        for (symbol, id) in definitions {
            let address = module.0.get_address(&id.into()) as usize + image.place(&symbol).1 as usize;
            addresses.insert(symbol, address);
        }
        // SAFETY: the header is whole now, and stays in the module until `drop` has unregistered its sites.
        unsafe { (*header).sites.register() };
        let code = Code {
            module: unit.module.clone(),
            limits,
            habits,
            exports: exports(unit),
            addresses,
            slots: Arc::new(slots),
            slot_of,
            origins,
            block,
            storage,
            items,
            cells,
            extent,
            header,
            _registration: registration,
            _module: module,
            _imports: Box::new(bound.kept),
        };
        Ok((code, first_block))
    }

    pub fn sites(&self) -> &SiteTable {
        // SAFETY: the header lies in the module, which this owns.
        unsafe { &(*self.header).sites }
    }
}

fn exports(unit: &Unit) -> FxHashMap<String, FunctionId> {
    let names = |id| {
        let ir::FunctionDeclaration { link_name, linking, .. } = unit.declaration(id);
        let aliases = linking.aliases.iter().map(|alias| &alias.link_name);
        link_name.iter().chain(aliases).map(move |name| (name.clone(), id))
    };
    unit.functions(Reach::Entered)
        .filter(|&id| unit.bindings[id] == Binding::Defined)
        .flat_map(names)
        .collect()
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

/// Whether the module holds an item. It would write every zero, and pointers have an authority in each instance.
fn is_constant_data(unit: &Unit, item: &Storage) -> Result<bool, Error> {
    if !item.readonly || item.initializer == Initializer::Imported {
        return Ok(false);
    }
    let ((room, align), mut written) = (link::storage_layout(item)?, 0);
    initial_bytes(item, |_, bytes| written += bytes.len() as u64);
    // The parts of a section take its address from a slot.
    Ok(item.linking.section.is_none()
        && room + align <= 2 * written + 64
        && link::pointers(unit, item).next().is_none())
}

type Placed = Vec<(StorageId, usize, usize)>;

/// Adds the constants to the image. Gives the size and alignment of a block for the other items, and their places.
fn place_storage(unit: &Unit, image: &mut Image) -> Result<((u64, u64), Placed), Error> {
    let (mut size, mut most_align, mut placed) = (0u64, 1, Vec::new());
    for (id, item) in unit.storage().filter(|(_, item)| item.initializer != Initializer::Imported) {
        if is_constant_data(unit, item)? {
            image.data.push((Symbol::StorageAddress(id), link::storage_data(unit, item)?));
            continue;
        }
        let (room, align) = link::storage_layout(item)?;
        let offset = size
            .checked_next_multiple_of(align)
            .filter(|&offset| offset < 1 << 62)
            .ok_or(Error::OutOfMemory)?;
        placed.push((id, offset as usize, room as usize));
        (size, most_align) = (offset + room, most_align.max(align));
    }
    Ok(((size, most_align), placed))
}
