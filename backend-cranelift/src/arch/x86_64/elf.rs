//! Relocations, as Cranelift and ELF name them.

use cranelift_codegen::binemit::{Addend, Reloc};
use cranelift_object::object::{Architecture, elf};

use crate::code::RelocationKind;

pub const ARCHITECTURE: Architecture = Architecture::X86_64;
/// The type of `.eh_frame`.
pub const SHT_UNWIND: u32 = elf::SHT_X86_64_UNWIND;

/// A distance counts from the end of its field.
const FROM_END: Addend = -4;

/// What a relocation of Cranelift's code generator asks for.
pub fn kind_of(reloc: Reloc, addend: Addend) -> Option<RelocationKind> {
    match (reloc, addend) {
        (Reloc::X86CallPCRel4 | Reloc::X86CallPLTRel4, FROM_END) => Some(RelocationKind::Branch),
        (Reloc::X86GOTPCRel4, FROM_END) => Some(RelocationKind::Address),
        _ => None,
    }
}

/// The relocation for the field at `offset`. An address that is near is computed, and not loaded.
pub fn reloc(kind: RelocationKind, is_near: bool, bytes: &mut [u8], offset: u32) -> (Reloc, Addend) {
    match kind {
        RelocationKind::Absolute => (Reloc::Abs8, 0),
        RelocationKind::Branch => (Reloc::X86CallPCRel4, FROM_END),
        RelocationKind::ThreadLocal => (Reloc::ElfX86_64TlsGd, FROM_END),
        RelocationKind::Load => (Reloc::X86PCRel4, FROM_END),
        RelocationKind::Address if is_near => {
            compute_address(bytes, offset);
            (Reloc::X86PCRel4, FROM_END)
        }
        RelocationKind::Address => (Reloc::X86GOTPCRel4, FROM_END),
    }
}

/// Turns the `mov` of an address into a `lea`, and gives where it ends. Unrelocated, it computes just that.
pub fn compute_address(bytes: &mut [u8], offset: u32) -> u32 {
    bytes[offset as usize - 2] = 0x8d;
    offset + 4
}

/// The type for one of those that [`reloc`] gives in code that names nothing thread-local.
pub fn code_type(reloc: Reloc) -> Option<u32> {
    match reloc {
        Reloc::X86CallPCRel4 => Some(elf::R_X86_64_PLT32),
        Reloc::X86PCRel4 => Some(elf::R_X86_64_PC32),
        Reloc::X86GOTPCRel4 => Some(elf::R_X86_64_GOTPCREL),
        _ => None,
    }
}

/// The type for a field of so many bytes in a table.
pub fn table_type(size: u8, is_relative: bool) -> u32 {
    match size {
        8 => elf::R_X86_64_64,
        _ if is_relative => elf::R_X86_64_PC32,
        _ => elf::R_X86_64_32,
    }
}

/// What the assembler calls a type.
pub fn type_name(r_type: u32) -> Option<&'static str> {
    Some(match r_type {
        elf::R_X86_64_32 => "R_X86_64_32",
        elf::R_X86_64_64 => "R_X86_64_64",
        elf::R_X86_64_PC32 => "R_X86_64_PC32",
        elf::R_X86_64_PLT32 => "R_X86_64_PLT32",
        elf::R_X86_64_GOTPCREL => "R_X86_64_GOTPCREL",
        elf::R_X86_64_GOTPCRELX => "R_X86_64_GOTPCRELX",
        elf::R_X86_64_REX_GOTPCRELX => "R_X86_64_REX_GOTPCRELX",
        elf::R_X86_64_GOTTPOFF => "R_X86_64_GOTTPOFF",
        elf::R_X86_64_TLSGD => "R_X86_64_TLSGD",
        _ => return None,
    })
}
