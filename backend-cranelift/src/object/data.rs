//! An object's storage, its headers, and the tables from which its constructor sets them up.

use cranelift_object::object::write::{SectionId, StandardSection};
use cranelift_object::object::{SectionFlags, SectionKind, elf};
use ir::{Initializer, StorageId};
use runtime::Routine;
use runtime::memory::Header;
use rustc_hash::{FxHashMap, FxHashSet};

use super::exports::authority_name;
use super::writer::{Target, Visibility, Writer};
use crate::Error;
use crate::abi::internal;
use crate::clif::Symbol;
use crate::link::{Detail, Image, Statics, initial_bytes, storage_layout};

/// Code reaches storage by 32-bit distances.
const MOST_STORAGE: u64 = 1900 << 20;
/// Runs before, and ends after, every constructor that a C program may have.
const PRIORITY: &str = "00100";

type Place = (SectionId, u64);

#[derive(Clone, Copy)]
enum Word {
    Number(u64),
    Address(Target, u64),
}

pub fn add(writer: &mut Writer, image: &Image) -> Result<(), Error> {
    let statics = Statics::new(writer.unit, &image.sites);
    statics.items.iter().for_each(|item| add_header(writer, &item.authority, item.bits));
    let places = add_storage(writer, &statics)?;
    let mut address =
        |symbol: &Symbol, addend| Ok::<_, Error>(Word::Address(writer.target(image, symbol)?, addend));
    let (mut items, mut cells, mut pointers) = (Vec::new(), Vec::new(), Vec::new());
    for item in &statics.items {
        let detail = match item.detail {
            Detail::Code(ref code) => address(code, 0)?,
            Detail::Site(record) => Word::Number(record.into()),
        };
        items.extend([
            address(&item.authority, 0)?,
            address(&item.address, 0)?,
            Word::Number(item.size),
            detail,
            Word::Number(item.flags),
        ]);
    }
    for cell in &statics.cells {
        let (value, (section, start)) = (address(&cell.address, cell.addend)?, places[&cell.storage]);
        pointers.push(((section, start + cell.offset), value));
        cells.extend([
            address(&Symbol::StorageAddress(cell.storage), cell.offset)?,
            address(&Symbol::StorageAuthority(cell.storage), 0)?,
        ]);
        cells.extend([value, address(&cell.authority, 0)?]);
    }
    pointers.into_iter().try_for_each(|(place, value)| relocate(writer, place, value))?;

    let sites = image.sites.encode();
    let (rodata, relro) = (
        writer.object.section_id(StandardSection::ReadOnlyData),
        writer.object.section_id(StandardSection::ReadOnlyDataWithRel),
    );
    let table: Vec<u8> = sites.words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let table = writer.object.append_section_data(rodata, &table, 4);
    let (items, cells) = (add_words(writer, relro, &items)?, add_words(writer, relro, &cells)?);
    let number = |count: usize| Word::Number(count as u64);
    // The fields of a `runtime::ImageHeader`.
    let header = [
        address_of(writer, (writer.text, 0)),
        address_of(writer, (rodata, table)),
        number(sites.call_count),
        address_of(writer, (rodata, table + sites.records as u64)),
        address_of(writer, (rodata, table + sites.text as u64)),
        number(0),
        number(0),
        address_of(writer, items),
        number(statics.items.len()),
        address_of(writer, cells),
        number(statics.cells.len()),
    ];
    const _: () = assert!(size_of::<runtime::ImageHeader>() == 11 * 8);
    let data = writer.object.section_id(StandardSection::Data);
    let header = add_words(writer, data, &header)?;
    add_hook(writer, image, (".init_array", elf::SHT_INIT_ARRAY), Routine::Load, header)?;
    add_hook(writer, image, (".fini_array", elf::SHT_FINI_ARRAY), Routine::Unload, header)
}

fn section_target(writer: &mut Writer, (section, offset): Place) -> Target {
    Target { symbol: writer.object.section_symbol(section), addend: offset as i64, is_far: false }
}

fn address_of(writer: &mut Writer, place: Place) -> Word {
    Word::Address(section_target(writer, place), 0)
}

fn relocate(writer: &mut Writer, place: Place, word: Word) -> Result<(), Error> {
    match word {
        Word::Address(target, addend) => writer.relocate(place, elf::R_X86_64_64, target, addend as i64),
        Word::Number(_) => Ok(()),
    }
}

fn add_words(writer: &mut Writer, section: SectionId, words: &[Word]) -> Result<Place, Error> {
    let bytes: Vec<u8> = words
        .iter()
        .flat_map(|word| if let Word::Number(number) = word { *number } else { 0 }.to_le_bytes())
        .collect();
    let start = writer.object.append_section_data(section, &bytes, 8);
    words
        .iter()
        .zip((start..).step_by(8))
        .try_for_each(|(&word, offset)| relocate(writer, (section, offset), word))?;
    Ok((section, start))
}

/// A blank header. The symbol is the authority, so it lies as far inside as that has bits.
fn add_header(writer: &mut Writer, authority: &Symbol, bits: usize) {
    let bss = writer.object.section_id(StandardSection::UninitializedData);
    let start =
        writer.object.append_section_bss(bss, size_of::<Header>() as u64, align_of::<Header>() as u64);
    let item = if let Symbol::StorageAuthority(id) = *authority {
        Some(&writer.unit.module.storage[id])
    } else {
        None
    };
    let place = (bss, start + bits as u64);
    let target = match item.and_then(|item| Some((item.link_name.as_deref()?, &item.initializer))) {
        Some((name, Initializer::Imported)) => {
            writer.define(&authority_name(name), Visibility::Weak, place, 0)
        }
        Some((name, _)) => writer.define(&authority_name(name), Visibility::Hidden, place, 0),
        None => section_target(writer, place),
    };
    writer.targets.insert(authority.clone(), target);
}

fn add_storage(writer: &mut Writer, statics: &Statics) -> Result<FxHashMap<StorageId, Place>, Error> {
    let with_pointers: FxHashSet<StorageId> = statics.cells.iter().map(|cell| cell.storage).collect();
    let (mut places, mut total) = (FxHashMap::default(), 0);
    for (id, item) in writer.unit.storage() {
        let name = item.link_name.as_ref().unwrap_or(&item.name);
        if item.initializer == Initializer::Imported {
            let symbol = writer.undefined(name, false);
            writer.targets.insert(Symbol::StorageAddress(id), Target { symbol, addend: 0, is_far: true });
            continue;
        }
        let (room, align) = storage_layout(item)?;
        total += room + align;
        if total > MOST_STORAGE {
            return Err(Error::Limit {
                name: item.name.clone(),
                what: "an object's storage (1900 MiB)",
                location: item.location,
            });
        }
        let mut is_zero = true;
        initial_bytes(item, |_, bytes| is_zero &= bytes.iter().all(|&byte| byte == 0));
        let kind = match (item.readonly, with_pointers.contains(&id)) {
            (_, false) if is_zero => StandardSection::UninitializedData,
            (true, false) => StandardSection::ReadOnlyData,
            (true, true) => StandardSection::ReadOnlyDataWithRel,
            (false, _) => StandardSection::Data,
        };
        let section = writer.object.section_id(kind);
        let offset = if kind == StandardSection::UninitializedData {
            writer.object.append_section_bss(section, room, align)
        } else {
            let mut image = vec![0; room as usize];
            initial_bytes(item, |offset, bytes| image[offset..offset + bytes.len()].copy_from_slice(bytes));
            writer.object.append_section_data(section, &image, align)
        };
        let visibility = if item.link_name.is_some() { Visibility::Global } else { Visibility::Local };
        let target = writer.define(name, visibility, (section, offset), internal::size_of(&item.ty));
        writer.targets.insert(Symbol::StorageAddress(id), target);
        places.insert(id, (section, offset));
    }
    Ok(places)
}

/// Has the loader call a routine with the header.
fn add_hook(
    writer: &mut Writer,
    image: &Image,
    (name, kind): (&str, u32),
    routine: Routine,
    header: Place,
) -> Result<(), Error> {
    // lea rdi, [rip + header]; jmp routine
    const CODE: [u8; 12] = [0x48, 0x8d, 0x3d, 0, 0, 0, 0, 0xe9, 0, 0, 0, 0];
    let code = writer.object.add_section(Vec::new(), format!(".text.whale{name}").into(), SectionKind::Text);
    writer.object.append_section_data(code, &CODE, 1);
    let (header, routine) =
        (section_target(writer, header), writer.target(image, &Symbol::Routine(routine))?);
    writer.relocate((code, 3), elf::R_X86_64_PC32, header, -4)?;
    writer.relocate((code, 8), elf::R_X86_64_PLT32, routine, -4)?;
    let list =
        writer.object.add_section(Vec::new(), format!("{name}.{PRIORITY}").into(), SectionKind::Elf(kind));
    writer.object.section_mut(list).flags =
        SectionFlags::Elf { sh_flags: (elf::SHF_ALLOC | elf::SHF_WRITE).into() };
    let hook = address_of(writer, (code, 0));
    add_words(writer, list, &[hook]).map(drop)
}
