//! What all instances of a program share: its code, and the plan of an instance.

use std::sync::Arc;

use ir::{FunctionId, Initializer, Storage, StorageId, VerifiedModule};
use rustc_hash::FxHashMap;

use super::Limits;
use super::arena::Block;
use super::imports::Bound;
use super::loaded::{Addresses, Loaded, outside};
use super::slots::Slots;
use super::stubs;
use crate::Error;
use crate::clif::Symbol;
use crate::code::Image;
use crate::link::{self, Word, initial_bytes};
use crate::unit::{Binding, Reach, Unit};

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
    pub loaded: Loaded,
    _imports: Box<dyn Send + Sync>,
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

        let first_block = Block::aligned(block)?;
        let in_block =
            storage.iter().map(|&(id, offset, _)| (Symbol::StorageAddress(id), first_block.start() + offset));
        let (loaded, starts) = Loaded::new(unit, &mut image, &addresses, &in_block.collect())?;
        let start =
            |symbol: &Symbol| starts.get(symbol).copied().or_else(|| outside(unit, &addresses, symbol));
        let term = |word: Word| match word {
            Word::Number(number) => Term { slot: None, number: number as usize },
            Word::Address(symbol, addend) => {
                let (slot, (definition, offset)) = (slot_of.get(&symbol).copied(), image.place(&symbol));
                let fixed = if slot.is_some() { 0 } else { start(definition).unwrap_or(0) + offset as usize };
                Term { slot, number: fixed.wrapping_add(addend as usize) }
            }
        };
        let [items, cells] =
            [statics.items, statics.cells].map(|words| words.into_iter().map(term).collect());
        for (symbol, start) in starts {
            let offset = image.place(&symbol).1;
            addresses.insert(symbol, start + offset as usize);
        }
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
            loaded,
            _imports: Box::new(bound.kept),
        };
        Ok((code, first_block))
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
