//! What a program holds before it runs: its storage, and the headers of storage and functions.

use ir::{Initializer, Piece, Storage, StorageId};
use runtime::StaticItem;
use runtime::memory::Authority;

use super::Sites;
use crate::Error;
use crate::abi::internal::size_of;
use crate::clif::{Symbol, signature_hash};
use crate::unit::{Reach, Unit};

/// A [`StaticItem`], in terms of symbols.
pub struct Item {
    pub authority: Symbol,
    /// The bits that its authority has besides the address of its header.
    pub bits: usize,
    pub address: Symbol,
    pub size: u64,
    pub detail: Detail,
    pub flags: u64,
}

pub enum Detail {
    /// A function's code; nothing defines it for a variadic function of C's.
    Code(Symbol),
    /// The record of a storage item's site.
    Site(u32),
}

/// A pointer in an initial value.
pub struct Cell {
    pub storage: StorageId,
    pub offset: u64,
    pub address: Symbol,
    pub addend: u64,
    pub authority: Symbol,
}

pub struct Statics {
    pub items: Vec<Item>,
    pub cells: Vec<Cell>,
}

impl Statics {
    pub fn new(unit: &Unit, sites: &Sites) -> Self {
        let functions = unit.functions(Reach::Pointed).map(|id| Item {
            authority: Symbol::FunctionAuthority(id),
            bits: Authority::FUNCTION,
            address: unit.address_of(id),
            size: signature_hash(&unit.declaration(id).signature),
            detail: Detail::Code(Symbol::Function(id)),
            flags: 0,
        });
        let flag = |flag, is_set: bool| if is_set { flag } else { 0 };
        let storage = unit.storage().map(|(id, item)| Item {
            authority: Symbol::StorageAuthority(id),
            bits: if item.readonly && item.initializer != Initializer::Imported {
                Authority::READ_ONLY
            } else {
                0
            },
            address: Symbol::StorageAddress(id),
            size: size_of(&item.ty),
            detail: Detail::Site(sites.storage[id]),
            flags: flag(
                StaticItem::HOLDS_POINTERS,
                pieces(item).iter().any(|(_, piece)| !matches!(piece, Piece::Bytes(_))),
            ) | flag(StaticItem::UNINITIALIZED, item.initializer == Initializer::Uninitialized)
                | flag(StaticItem::IMPORTED, item.initializer == Initializer::Imported)
                | flag(StaticItem::SHARED, unit.is_linked_with_c && item.link_name.is_some()),
        });
        let cells = unit.storage().flat_map(|(storage, item)| {
            pieces(item).iter().filter_map(move |&(offset, ref piece)| {
                let (address, addend, authority) = match *piece {
                    Piece::Address(target, addend) => {
                        (Symbol::StorageAddress(target), addend, Symbol::StorageAuthority(target))
                    }
                    Piece::Function(target) => {
                        (unit.address_of(target), 0, Symbol::FunctionAuthority(target))
                    }
                    Piece::Bytes(_) => return None,
                };
                Some(Cell { storage, offset, address, addend, authority })
            })
        });
        Statics { items: functions.chain(storage).collect(), cells: cells.collect() }
    }
}

fn pieces(item: &Storage) -> &[(u64, Piece)] {
    if let Initializer::Image(pieces) = &item.initializer { pieces } else { &[] }
}

/// Visits the offset and bytes of each stretch of an initial value; the rest is zeros, or pointers.
pub fn initial_bytes(item: &Storage, mut visit: impl FnMut(usize, &[u8])) {
    if let Initializer::Value(constant) = &item.initializer {
        visit(0, &constant.bits().to_le_bytes()[..size_of(&item.ty) as usize]);
    }
    for (offset, piece) in pieces(item) {
        if let Piece::Bytes(bytes) = piece {
            visit(*offset as usize, bytes);
        }
    }
}

/// The room and alignment of a storage item. A spare byte keeps its end from being the start of another.
pub fn storage_layout(item: &Storage) -> Result<(u64, u64), Error> {
    if size_of(&item.ty) >= 1 << 45 {
        return Err(Error::Limit {
            name: item.name.clone(),
            what: "the size of storage (32 TiB)",
            location: item.location,
        });
    }
    Ok(((size_of(&item.ty) + 1).max(StaticItem::SPACING), item.align.max(Symbol::STORAGE_ALIGN).into()))
}
