//! What a program holds before it runs: its storage, and the tables from which the runtime makes headers.

use ir::{Initializer, Piece, Storage};
use runtime::memory::Authority;
use runtime::trap::FunctionSites;
use runtime::{ImageHeader, PointerCell, StaticItem};

use super::sites::Sites;
use crate::Error;
use crate::clif::{self, Symbol, signature_hash};
use crate::code::{Data, Image, Relocation, RelocationKind};
use crate::unit::{Reach, Unit, is_common};

/// A word of a table.
pub enum Word {
    Number(u64),
    Address(Symbol, i64),
}

use Word::{Address, Number};

/// What an image leaves to whoever loads it.
pub struct Statics {
    /// The authorities that are still to be defined, each with the bits that it has besides the address of its header.
    pub authorities: Vec<(Symbol, usize)>,
    /// The words of each [`StaticItem`] and [`PointerCell`], unless the image holds them, as an object's does.
    pub items: Vec<Word>,
    pub cells: Vec<Word>,
}

/// Adds [`Symbol::ImageHeader`] and the tables that it leads to.
pub fn add_tables(unit: &Unit, image: &mut Image) -> Statics {
    let (mut sites, functions) = sites_of_functions(unit, image);
    let (mut authorities, mut items, mut cells) = (Vec::new(), Vec::new(), Vec::new());
    for id in unit.functions(Reach::Pointed) {
        let (authority, hash) =
            (Symbol::FunctionAuthority(id), signature_hash(&unit.declaration(id).signature));
        authorities.push((authority.clone(), Authority::FUNCTION));
        let [authority, address, code] =
            [authority, unit.address_of(id), Symbol::Function(id)].map(|it| Address(it, 0));
        // No adapter stands between a pointer to a variadic import and the code that is offered for it.
        let entry = match unit.takes_offer(id) && unit.is_variadic_c(id) {
            true => Address(Symbol::OfferedEntry(id), 0),
            false => Number(0),
        };
        items.extend([authority, address, Number(hash), code, entry]);
    }
    // In the JIT, imported storage has its header already.
    let is_imported = |item: &Storage| item.initializer == Initializer::Imported;
    for (id, item) in unit.storage().filter(|(_, item)| unit.is_linked_with_c || !is_imported(item)) {
        let (address, authority) = (Symbol::StorageAddress(id), Symbol::StorageAuthority(id));
        let flag = |flag, is_set: bool| if is_set { flag } else { 0 };
        let flags = flag(StaticItem::HOLDS_POINTERS, pointers(unit, item).next().is_some())
            | flag(StaticItem::UNINITIALIZED, item.initializer == Initializer::Uninitialized)
            | flag(StaticItem::IMPORTED, is_imported(item))
            | flag(StaticItem::CROWDED, unit.is_crowded(item))
            | flag(StaticItem::COMMON, unit.is_linked_with_c && is_common(item))
            | flag(
                StaticItem::SHARED,
                unit.is_linked_with_c && (item.link_name.is_some() || !item.stands_alone()),
            );
        let is_read_only = item.readonly && !is_imported(item);
        authorities.push((authority.clone(), if is_read_only { Authority::READ_ONLY } else { 0 }));
        // The template of a thread-local item has no link name.
        let start =
            if item.thread_local && is_imported(item) { Number(0) } else { Address(address.clone(), 0) };
        items.extend([Address(authority.clone(), 0), start]);
        items.extend(
            [clif::size_of(&item.ty), sites.add_storage(&unit.module, item).into(), flags].map(Number),
        );
        for pointer in pointers(unit, item) {
            cells.extend([Address(address.clone(), pointer.offset as i64), Address(authority.clone(), 0)]);
            cells.extend([
                Address(pointer.address, 0),
                Address(pointer.authority, 0),
                Number(pointer.addend),
            ]);
        }
    }

    let mut statics = Statics { authorities, items, cells };
    let [items, cells] = [&mut statics.items, &mut statics.cells]
        .map(|words| if unit.is_linked_with_c { std::mem::take(words) } else { Vec::new() });
    add_header(image, sites, [functions, items, cells]);
    statics
}

/// Like [`add_tables`], for an image that adds only code to an earlier one.
pub fn add_sites(unit: &Unit, image: &mut Image) {
    let (sites, functions) = sites_of_functions(unit, image);
    add_header(image, sites, [functions, Vec::new(), Vec::new()]);
}

/// Also gives the words of each [`FunctionSites`].
fn sites_of_functions(unit: &Unit, image: &mut Image) -> (Sites, Vec<Word>) {
    let (symbols, codes): (Vec<_>, Vec<_>) = image
        .functions
        .iter()
        .filter(|(_, code)| !code.calls.is_empty())
        .map(|(symbol, code)| (symbol, code))
        .unzip();
    let ((sites, calls), mut functions) = (Sites::of(&unit.module, &codes), Vec::new());
    for (symbol, calls) in symbols.into_iter().zip(calls) {
        // A reference to the function may lead to another object's, or past a thunk.
        let start = Symbol::Start(symbol.clone().into());
        image.aliases.insert(start.clone(), (symbol.clone(), 0));
        functions.extend([Address(start, 0), Number(u64::from(calls.end) << 32 | u64::from(calls.start))]);
    }
    (sites, functions)
}

fn add_header(image: &mut Image, sites: Sites, [functions, items, cells]: [Vec<Word>; 3]) {
    let (bytes, parts) = sites.encode();
    image.data.push((Symbol::Sites, Data::constant(bytes)));
    let mut next = 0;
    let mut slice = |words: &[Word], each: usize| {
        next += 8 * words.len();
        [Address(Symbol::Addresses, (next - 8 * words.len()) as i64), Number((8 * words.len() / each) as u64)]
    };
    const _: () = assert!(size_of::<ImageHeader>() == 13 * 8, "its fields are listed here");
    let header = (slice(&functions, size_of::<FunctionSites>()).into_iter())
        .chain(parts.map(|offset| Address(Symbol::Sites, offset as i64)))
        .chain([0, 0].map(Number))
        .chain(slice(&items, size_of::<StaticItem>()))
        .chain(slice(&cells, size_of::<PointerCell>()));
    image.data.push((Symbol::ImageHeader, Data { is_writable: true, ..table(header) }));
    image.data.push((Symbol::Addresses, table(functions.into_iter().chain(items).chain(cells))));
}

fn table(words: impl Iterator<Item = Word>) -> Data {
    let (mut bytes, mut relocations) = (Vec::new(), Vec::new());
    for word in words {
        let (offset, kind) = (bytes.len() as u32, RelocationKind::Absolute);
        bytes.extend(u64::to_le_bytes(match word {
            Number(number) => number,
            Address(target, addend) => {
                relocations.push(Relocation { offset, kind, target, addend });
                0
            }
        }));
    }
    Data { relocations, ..Data::constant(bytes) }
}

fn pieces(item: &Storage) -> &[(u64, Piece)] {
    if let Initializer::Image(pieces) = &item.initializer { pieces } else { &[] }
}

/// A pointer in an initial value.
pub struct InitialPointer {
    offset: u64,
    address: Symbol,
    addend: u64,
    authority: Symbol,
}

pub fn pointers(unit: &Unit, item: &Storage) -> impl Iterator<Item = InitialPointer> {
    pieces(item).iter().filter_map(|&(offset, ref piece)| {
        let (address, addend, authority) = match *piece {
            Piece::Address(id, addend) => (Symbol::StorageAddress(id), addend, Symbol::StorageAuthority(id)),
            Piece::Function(id) => (unit.address_of(id), 0, Symbol::FunctionAuthority(id)),
            Piece::Bytes(_) => return None,
        };
        Some(InitialPointer { offset, address, addend, authority })
    })
}

/// Visits the offset and bytes of each stretch of an initial value; the rest is zeros, or pointers.
pub fn initial_bytes(item: &Storage, mut visit: impl FnMut(usize, &[u8])) {
    if let Initializer::Value(constant) = &item.initializer {
        visit(0, &constant.bits().to_le_bytes()[..clif::size_of(&item.ty) as usize]);
    }
    for (offset, piece) in pieces(item) {
        if let Piece::Bytes(bytes) = piece {
            visit(*offset as usize, bytes);
        }
    }
}

/// The room and alignment of a storage item. A spare byte keeps its end from being the start of another.
pub fn storage_layout(item: &Storage) -> Result<(u64, u64), Error> {
    let size = clif::size_of(&item.ty);
    if size >= 1 << 45 {
        let what = "the size of storage (32 TiB)";
        return Err(Error::Limit { name: item.name.clone(), what, location: item.location });
    }
    Ok(((size + 1).max(StaticItem::SPACING), item.align.max(Symbol::STORAGE_ALIGN).into()))
}

/// The definition of a storage item, whose pointers lie in its first 4 GiB.
pub fn storage_data(unit: &Unit, item: &Storage) -> Result<Data, Error> {
    let (size, align) = storage_layout(item)?;
    let section = item.linking.section.clone().filter(|_| unit.is_linked_with_c);
    // A section is an array to those who walk it.
    let (size, align) =
        if section.is_some() { (clif::size_of(&item.ty), item.align.into()) } else { (size, align) };
    let relocation = |pointer: InitialPointer| Relocation {
        addend: pointer.addend as i64,
        ..Relocation::new(pointer.offset as u32, RelocationKind::Absolute, pointer.address)
    };
    let relocations: Vec<_> = pointers(unit, item).map(relocation).collect();
    let (mut is_zero, mut bytes) = (relocations.is_empty() && section.is_none(), Vec::new());
    initial_bytes(item, |_, part| is_zero &= part.iter().all(|&byte| byte == 0));
    if !is_zero {
        bytes = vec![0; size as usize];
        initial_bytes(item, |offset, part| bytes[offset..][..part.len()].copy_from_slice(part));
    }
    Ok(Data { bytes, size, align, is_writable: !item.readonly, is_thread_local: false, section, relocations })
}
