//! The bytes of a section that gimli writes, and the addresses that are still to be filled in.

use cranelift_codegen::gimli::write::{Address, EndianVec, RelocateWriter, Relocation, RelocationTarget};
use cranelift_codegen::gimli::{LittleEndian, SectionId};
use ir::{Id, StorageId};

/// What an address or offset counts from.
#[derive(Clone, Copy, Debug)]
pub enum Base {
    /// The start of the image's function at this position.
    Function(usize),
    Storage(StorageId),
    Section(SectionId),
}

/// A field that holds zero, and stands for `base + addend`.
#[derive(Clone, Copy, Debug)]
pub struct Blank {
    pub offset: usize,
    /// 4 or 8 bytes.
    pub size: u8,
    /// Whether the field's own address is to be subtracted.
    pub is_relative: bool,
    pub base: Base,
    pub addend: i64,
}

pub struct Section {
    pub id: SectionId,
    pub bytes: Vec<u8>,
    pub blanks: Vec<Blank>,
}

pub(super) fn function_address(position: usize, offset: u32) -> Address {
    Address::Symbol { symbol: 2 * position, addend: offset.into() }
}

pub(super) fn storage_address(id: StorageId) -> Address {
    Address::Symbol { symbol: 2 * id.raw() as usize + 1, addend: 0 }
}

/// A user's text as a string of ELF or DWARF, which ends at a NUL.
pub fn without_nul(text: &str) -> Vec<u8> {
    text.replace('\0', "\\0").into()
}

#[derive(Clone)]
pub(super) struct Recorder(EndianVec<LittleEndian>, Vec<Blank>);

impl Recorder {
    pub fn new() -> Self {
        Recorder(EndianVec::new(LittleEndian), Vec::new())
    }

    /// `None` if nothing was written.
    pub fn take(&mut self, id: SectionId) -> Option<Section> {
        let section = Section { id, bytes: self.0.take(), blanks: std::mem::take(&mut self.1) };
        (!section.bytes.is_empty()).then_some(section)
    }
}

impl RelocateWriter for Recorder {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.0
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.0
    }

    fn relocate(&mut self, Relocation { offset, size, target, addend, eh_pe }: Relocation) {
        let base = match target {
            RelocationTarget::Symbol(number) if number % 2 == 0 => Base::Function(number / 2),
            RelocationTarget::Symbol(number) => Base::Storage(StorageId::from_raw((number / 2) as u32)),
            RelocationTarget::Section(id) => Base::Section(id),
        };
        self.1.push(Blank { offset, size, is_relative: eh_pe.is_some(), base, addend });
    }
}
