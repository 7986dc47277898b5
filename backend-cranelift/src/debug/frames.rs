//! Unwind tables.

use cranelift_codegen::gimli::write::{DebugFrame, EhFrame, FrameDescriptionEntry, FrameTable};
use cranelift_codegen::gimli::{self, DwEhPe, Encoding, Format, SectionId};

use super::section::{Recorder, Section, function_address};
use crate::Error;
use crate::arch::unwind;
use crate::clif::Symbol;
use crate::code::Image;

/// The table that is loaded with an object. Its addresses are relative, so the loader need not write to it.
pub fn eh_frame(image: &Image) -> Result<Option<Section>, Error> {
    let mut out = EhFrame(Recorder::new());
    let table = table(image, gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4);
    table.write_eh_frame(&mut out).map_err(Error::internal)?;
    Ok(out.0.take(SectionId::EhFrame))
}

/// The table that a debugger is handed for loaded code.
pub(super) fn debug_frame(image: &Image) -> Result<Option<Section>, Error> {
    let mut out = DebugFrame(Recorder::new());
    let table = table(image, gimli::DW_EH_PE_absptr);
    table.write_debug_frame(&mut out).map_err(Error::internal)?;
    Ok(out.0.take(SectionId::DebugFrame))
}

fn table(image: &Image, addresses: DwEhPe) -> FrameTable {
    let mut common = unwind::common(Encoding { address_size: 8, format: Format::Dwarf32, version: 1 });
    common.fde_address_encoding = addresses;
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for (position, (symbol, code)) in image.functions.iter().enumerate() {
        let mut entry = FrameDescriptionEntry::new(function_address(position, 0), code.end());
        if matches!(symbol, Symbol::CEntry(_) | Symbol::Main(_)) {
            entry.add_instruction(0, unwind::CONTEXT_REPLACED);
        }
        code.unwind.iter().for_each(|(offset, rule)| entry.add_instruction(*offset, rule.clone()));
        table.add_fde(common, entry);
    }
    table
}
