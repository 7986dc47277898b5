//! Puts an image into executable memory, and gives its program storage.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use cranelift_jit::{ArenaMemoryProvider, BranchProtection, JITMemoryKind, JITMemoryProvider};
use ir::{Initializer, StorageId, VerifiedModule};
use runtime::memory::{Authority, Pointer};
use runtime::trap::SiteTable;
use runtime::{Context, PointerCell, StaticItem};
use rustc_hash::FxHashMap;

use super::imports::{Bound, library_address};
use super::slots::Filled;
use crate::Error;
use crate::clif::Symbol;
use crate::compile::ReferenceKind;
use crate::debug::{self, Registration};
use crate::link::{Detail, Image, Statics, initial_bytes, storage_layout};
use crate::unit::Unit;

/// A zeroed block, whose pages cost nothing until they are touched.
struct Block(NonNull<u8>);

impl Block {
    fn new(size: u64) -> Result<Self, Error> {
        // SAFETY: any size may be asked for.
        NonNull::new(unsafe { libc::calloc(size.max(1) as usize, 1) }.cast())
            .map(Block)
            .ok_or(Error::OutOfMemory)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the block came from `calloc`.
        unsafe { libc::free(self.0.as_ptr().cast()) };
    }
}

struct Text(ArenaMemoryProvider);

impl Text {
    /// Gives the address too.
    fn new(bytes: &[u8]) -> Result<(Self, usize), Error> {
        let size = bytes.len().max(1);
        let mut text = Text(ArenaMemoryProvider::new_with_size(size).map_err(|_| Error::OutOfMemory)?);
        let start = text
            .0
            .allocate(size, Image::ALIGN.into(), JITMemoryKind::Executable)
            .map_err(|_| Error::OutOfMemory)?;
        // SAFETY: the memory is fresh, writable and that large.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), start, bytes.len()) };
        JITMemoryProvider::finalize(&mut text.0, BranchProtection::None).map_err(Error::internal)?;
        Ok((text, start as usize))
    }
}

impl Drop for Text {
    fn drop(&mut self) {
        // SAFETY: a program is dropped only when none of its code runs, and its function pointers have ended.
        unsafe { JITMemoryProvider::free_memory(&mut self.0) };
    }
}

/// A site table while it is registered.
struct Sites {
    table: Box<SiteTable>,
    _words: Vec<u32>,
}

impl Sites {
    fn new(image: &Image, code: usize) -> Self {
        let encoded = image.sites.encode();
        let start = encoded.words.as_ptr();
        let table = Box::new(SiteTable {
            code,
            calls: start.cast(),
            call_count: encoded.call_count,
            records: start.wrapping_byte_add(encoded.records).cast(),
            text: start.wrapping_byte_add(encoded.text).cast(),
            neighbours: Default::default(),
        });
        // SAFETY: the table and its words stay on the heap until `drop` unregisters it.
        unsafe { table.register() };
        Sites { table, _words: encoded.words }
    }
}

impl Drop for Sites {
    fn drop(&mut self) {
        // SAFETY: `new` registered it.
        unsafe { self.table.unregister() };
    }
}

/// A program's code, its storage and its headers.
pub struct Loaded {
    pub addresses: FxHashMap<Symbol, usize>,
    /// Present once they are published.
    pub slots: Option<Arc<Filled>>,
    storage: Vec<(StorageId, usize, usize)>,
    items: Vec<StaticItem>,
    cells: Vec<PointerCell>,
    sites: Sites,
    _registration: Option<Registration>,
    _text: Text,
    _block: Block,
    _bound: Bound,
}

// SAFETY: the code and tables never change, and storage is used only under the lock of the program's group.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}

impl Loaded {
    /// Loads the image. Its headers are taken from the context, and stay blank until [`Self::initialize`].
    pub fn new(unit: &Unit, mut image: Image, mut bound: Bound, context: &Context) -> Result<Self, Error> {
        let mut addresses = std::mem::take(&mut bound.addresses);
        let (block, storage) = place_storage(unit)?;
        addresses.extend(storage.iter().map(|&(id, address, _)| (Symbol::StorageAddress(id), address)));
        let mut statics = Statics::new(unit, &image.sites);
        statics.items.retain(|item| item.flags & StaticItem::IMPORTED == 0);
        for item in &statics.items {
            let authority = context.reserve_static(item.bits).ok_or(Error::OutOfMemory)?;
            addresses.insert(item.authority.clone(), authority.bits());
        }
        for (symbol, function) in &bound.hosts {
            // mov r11, function
            let code = [
                &[0x49, 0xbb],
                &(Arc::as_ptr(function) as usize).to_le_bytes()[..],
                &far_jump(runtime::host_entry as *const () as usize),
            ];
            image.append(symbol.clone(), &code.concat(), 16, 0);
        }
        resolve(&mut image, &addresses)?;
        let (text, start) = Text::new(&image.text)?;
        addresses
            .extend(image.offsets.iter().map(|(symbol, &offset)| (symbol.clone(), start + offset as usize)));

        let address = |symbol: &Symbol| addresses.get(symbol).copied().unwrap_or(0);
        let registration = debug::announce(unit, &image, start, |id| address(&Symbol::StorageAddress(id)))?;
        // SAFETY: each of these was reserved above, or belongs to a program that `bound` keeps in our group.
        let authority = |symbol: &Symbol| unsafe { Authority::from_bits(addresses[symbol]) };
        let items = statics.items.iter().map(|item| StaticItem {
            authority: authority(&item.authority),
            address: address(&item.address),
            size: item.size,
            detail: match item.detail {
                Detail::Code(ref code) => address(code),
                Detail::Site(record) => record as usize,
            },
            flags: item.flags,
        });
        let cells = statics.cells.iter().map(|cell| PointerCell {
            cell: Pointer {
                address: address(&Symbol::StorageAddress(cell.storage)) + cell.offset as usize,
                authority: authority(&Symbol::StorageAuthority(cell.storage)),
            },
            value: Pointer {
                address: address(&cell.address).wrapping_add(cell.addend as usize),
                authority: authority(&cell.authority),
            },
        });
        let (items, cells) = (items.collect(), cells.collect());
        Ok(Loaded {
            addresses,
            slots: None,
            storage,
            items,
            cells,
            sites: Sites::new(&image, start),
            _registration: registration,
            _text: text,
            _block: block,
            _bound: bound,
        })
    }

    /// Gives the storage its initial values, and fills the headers. `context` is the group's, and idle.
    pub fn initialize(&self, module: &VerifiedModule, context: &Context, again: bool) -> Result<(), Error> {
        // What cannot change may be in use by calls that take no lock.
        let changes = |item: &&StaticItem| {
            !again
                || (item.authority.bits() & Authority::READ_ONLY == 0
                    && self.storage.binary_search_by_key(&item.address, |it| it.1).is_ok())
        };
        let items: Vec<StaticItem> = self.items.iter().filter(changes).copied().collect();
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
        for cell in &self.cells {
            // SAFETY: the cell lies in a storage item, as the verifier has checked.
            unsafe { (cell.cell.address as *mut usize).write_unaligned(cell.value.address) };
        }
        // SAFETY: the tables hold the addresses at which everything lies.
        unsafe { context.install(&self.sites.table, &items, &self.cells) }
            .then_some(())
            .ok_or(Error::OutOfMemory)
    }

    /// Ends all pointers to the program's functions, or else to its storage. `context` is the group's.
    pub fn end(&mut self, context: &Context, functions: bool) {
        let ending =
            self.items.extract_if(.., |item| (item.authority.bits() & Authority::FUNCTION != 0) == functions);
        // SAFETY: `new` reserved each in this group, and they are taken out so that none ends twice.
        ending.for_each(|item| unsafe { context.end_static(item.authority) });
    }

    /// A pointer to a storage item.
    pub fn storage(&self, id: StorageId) -> Option<Pointer> {
        // SAFETY: the authority is this program's, or one of its imports.
        let authority = unsafe { Authority::from_bits(*self.addresses.get(&Symbol::StorageAuthority(id))?) };
        Some(Pointer { address: *self.addresses.get(&Symbol::StorageAddress(id))?, authority })
    }
}

type Placed = Vec<(StorageId, usize, usize)>;

/// Gives each storage item an address and room, in ascending order.
fn place_storage(unit: &Unit) -> Result<(Block, Placed), Error> {
    let defined = unit.storage().filter(|(_, item)| item.initializer != Initializer::Imported);
    let layouts =
        defined.map(|(id, item)| Ok((id, storage_layout(item)?))).collect::<Result<Vec<_>, Error>>()?;
    let block = Block::new(
        layouts.iter().fold(0, |total: u64, (_, (room, align))| total.saturating_add(room + align)),
    )?;
    let mut next = block.0.as_ptr() as usize;
    let placed = layouts.into_iter().map(|(id, (room, align))| {
        let address = next.next_multiple_of(align as usize);
        next = address + room as usize;
        (id, address, room as usize)
    });
    let placed = placed.collect();
    Ok((block, placed))
}

/// Where a [`far_jump`] holds its target.
const TARGET_WORD: u32 = 8;

/// `jmp [rip + 2]; ud2`, and the target.
fn far_jump(target: usize) -> Vec<u8> {
    [[0xff, 0x25, 2, 0, 0, 0, 0x0f, 0x0b], target.to_le_bytes()].concat()
}

/// Fills in every reference. What lies outside the text may be any distance away, and is reached through a
/// stub at the text's end.
fn resolve(image: &mut Image, addresses: &FxHashMap<Symbol, usize>) -> Result<(), Error> {
    let mut stubs: FxHashMap<Symbol, u32> = FxHashMap::default();
    for reference in image.references() {
        if let Some(&offset) = image.offsets.get(&reference.target) {
            reference.make_direct(&mut image.text);
            image.point(&reference, offset);
            continue;
        }
        if !stubs.contains_key(&reference.target) {
            let address = match reference.target {
                Symbol::Routine(routine) => Some(routine.address()),
                Symbol::Library(function) => library_address(function),
                Symbol::NoAuthority => Some(Authority::none().bits()),
                Symbol::ForeignAuthority => Some(Authority::foreign().bits()),
                ref symbol => addresses.get(symbol).copied(),
            };
            let address = address
                .ok_or_else(|| Error::internal(format_args!("nothing defines {:?}", reference.target)))?;
            stubs.insert(reference.target.clone(), image.append(Symbol::Adapted, &far_jump(address), 16, 0));
        }
        image.point(
            &reference,
            stubs[&reference.target] + if reference.kind == ReferenceKind::Address { TARGET_WORD } else { 0 },
        );
    }
    Ok(())
}
