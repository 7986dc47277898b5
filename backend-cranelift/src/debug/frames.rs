//! Unwind tables.

use cranelift_codegen::gimli::write::{
    CallFrameInstruction as Rule, CommonInformationEntry, DebugFrame, EhFrame, FrameDescriptionEntry,
    FrameTable,
};
use cranelift_codegen::gimli::{self, DwEhPe, Encoding, Format, SectionId, X86_64};

use super::section::{Recorder, Section, text_address};
use crate::Error;
use crate::clif::Symbol;
use crate::compile::unwind::{NO_FRAME, brief_frame};
use crate::link::{Door, Image};

/// The table that is loaded with an object. Its addresses are relative, so the loader need not write to it.
pub fn eh_frame(image: &Image) -> Result<Option<Section>, Error> {
    let mut out = EhFrame(Recorder::new());
    let table = table(image, gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4, image.code_end());
    table.write_eh_frame(&mut out).map_err(Error::internal)?;
    Ok(out.0.take(SectionId::EhFrame))
}

/// The table that a debugger is handed for loaded code, which covers the loader's stubs too.
pub(super) fn debug_frame(image: &Image) -> Result<Option<Section>, Error> {
    let mut out = DebugFrame(Recorder::new());
    let table = table(image, gimli::DW_EH_PE_absptr, image.text.len() as u32);
    table.write_debug_frame(&mut out).map_err(Error::internal)?;
    Ok(out.0.take(SectionId::DebugFrame))
}

/// What lies between the pieces and `end` makes no frame.
fn table(image: &Image, addresses: DwEhPe, end: u32) -> FrameTable {
    let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 1 };
    let mut common = CommonInformationEntry::new(encoding, 1, -8, X86_64::RA);
    common.fde_address_encoding = addresses;
    common.add_instruction(NO_FRAME);
    common.add_instruction(Rule::Offset(X86_64::RA, -8));
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for piece in &image.pieces {
        let (start, code) = (piece.start(), &piece.code);
        let mut entry = FrameDescriptionEntry::new(text_address(start), piece.end() - start);
        if piece.door.is_some() {
            brief_frame(0, 0, Door::JUMP).for_each(|(offset, rule)| entry.add_instruction(offset, rule));
        }
        if matches!(piece.symbol, Symbol::CEntry(_) | Symbol::Main(_)) {
            // C's value is kept wherever the register allocator likes.
            entry.add_instruction(0, Rule::Undefined(X86_64::R15));
        }
        for (offset, rule) in &code.unwind {
            entry.add_instruction(piece.offset - start + code.body.start + offset, rule.clone());
        }
        table.add_fde(common, entry);
    }
    let rest = image.code_end();
    if rest < end {
        table.add_fde(common, FrameDescriptionEntry::new(text_address(rest), end - rest));
    }
    table
}
