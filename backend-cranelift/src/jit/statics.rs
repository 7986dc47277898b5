//! What each instance of a program has for itself: its storage, and the headers of that and of its functions.

use std::sync::Arc;

use ir::StorageId;
use runtime::memory::{Authority, Pointer};
use runtime::{Context, PointerCell, StaticItem};

use super::Program;
use super::arena::Block;
use super::code::{Code, Origin, Term};
use super::slots::Filled;
use crate::Error;
use crate::clif::Symbol;
use crate::link::initial_bytes;

pub struct Statics {
    pub filled: Arc<Filled>,
    /// Those whose authority has not ended.
    pub items: Vec<StaticItem>,
    block: Block,
    code: Arc<Code>,
    /// The programs whose exports it imports.
    pub linked: Vec<Program>,
}

fn rows<'a>(terms: &'a [Term], words: &'a [usize]) -> impl Iterator<Item = [usize; 5]> + Clone {
    terms.as_chunks().0.iter().map(|row| row.map(|term: Term| term.value(words)))
}

impl Statics {
    /// Their headers are taken from the context, and stay blank until [`Self::initialize`].
    pub fn new(
        code: Arc<Code>,
        block: Block,
        linked: Vec<Program>,
        context: &Context,
    ) -> Result<Self, Error> {
        let mut words: Vec<usize> = Vec::with_capacity(code.origins.len());
        for &origin in &code.origins {
            words.push(match origin {
                Origin::Fixed(word) => word,
                Origin::Block(offset) => block.start() + offset,
                Origin::Header(bits) => context.reserve_static(bits).ok_or(Error::OutOfMemory)?.bits(),
                Origin::Part(slot, offset) => words[slot] + offset,
                Origin::Linked { program, slot } => linked[program].statics().filled.words[slot],
            });
        }
        // SAFETY: the compiler wrote the rows, and the slots are filled as it planned.
        let items = rows(&code.items, &words).map(|row| unsafe { StaticItem::from_words(row) }).collect();
        Ok(Statics {
            filled: Arc::new(Filled { slots: code.slots.clone(), words }),
            items,
            block,
            code,
            linked,
        })
    }

    /// Gives the storage its initial values, and fills the headers. `context` is the group's, and idle.
    pub fn initialize(&self, context: &Context, again: bool) -> Result<(), Error> {
        let Code { module, storage, cells, .. } = &*self.code;
        // What cannot change may be in use by calls that take no lock.
        let changes = |authority: Authority| {
            !again || authority.bits() & (Authority::READ_ONLY | Authority::FUNCTION) == 0
        };
        self.end_thread_locals(context);
        for &(id, offset, room) in storage.iter().filter(|(id, ..)| !(again && module.storage[*id].readonly))
        {
            // SAFETY: the item has that room in the block, and the caller holds the group's lock.
            let bytes =
                unsafe { std::slice::from_raw_parts_mut((self.block.start() + offset) as *mut u8, room) };
            if again {
                bytes.fill(0);
            }
            initial_bytes(&module.storage[id], |offset, part| {
                bytes[offset..offset + part.len()].copy_from_slice(part)
            });
        }
        // SAFETY: as in `new`.
        let cells = rows(cells, &self.filled.words).map(|row| unsafe { PointerCell::from_words(row) });
        let cells = cells.filter(|cell| changes(cell.cell.authority));
        for cell in cells.clone() {
            // SAFETY: the cell lies in a storage item, as the verifier has checked.
            unsafe { (cell.cell.address as *mut usize).write_unaligned(cell.value().address) };
        }
        let items = self.items.iter().filter(|item| changes(item.authority)).copied();
        // SAFETY: the tables hold the addresses at which everything lies.
        unsafe { context.install(self.code.loaded.sites(), items, cells) }
            .then_some(())
            .ok_or(Error::OutOfMemory)
    }

    /// Ends all pointers to the instance's functions, or else to its storage. `context` is the group's.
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
        let word = |symbol| match self.code.slot_of.get(&symbol) {
            Some(&slot) => Some(self.filled.words[slot]),
            None => self.code.addresses.get(&symbol).copied(),
        };
        // SAFETY: the authority is this instance's, or one of its imports.
        let authority = unsafe { Authority::from_bits(word(Symbol::StorageAuthority(id))?) };
        Some(Pointer { address: word(Symbol::StorageAddress(id))?, authority })
    }
}
