//! What is kept of Cranelift's output.

use cranelift_codegen::ir::{ExternalName, LibCall, Opcode};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{Context, FinalizedMachReloc, FinalizedRelocTarget};

use crate::arch;
use crate::clif::{DebugVariable, HINT, Library, MarkId, Symbol, Tables};
use crate::code::{Code, Relocation};

/// The code of the function that the context has compiled.
pub fn code(isa: &dyn TargetIsa, context: &Context, tables: Tables, has_lines: bool) -> Result<Code, String> {
    let compiled = context.compiled_code().ok_or("no code")?;
    let (buffer, func) = (&compiled.buffer, &context.func);
    let relocations = buffer
        .relocs()
        .iter()
        .map(|reloc| relocation(context, &tables, reloc).ok_or_else(|| format!("{reloc:?}")));
    let mut relocations = relocations.collect::<Result<Vec<_>, _>>()?;
    relocations.sort_by_key(|relocation| relocation.offset);
    let (mut bytes, mut sites) = (buffer.data().to_vec(), Vec::new());
    for here in relocations.extract_if(.., |relocation| relocation.target == Symbol::Here) {
        sites.push(arch::elf::compute_address(&mut bytes, here.offset));
    }
    for hint in buffer.traps().iter().filter(|trap| trap.code == HINT) {
        arch::stubs::turn_into_prefetch(&mut bytes[hint.offset as usize..])
            .ok_or("a hint is no load of a byte")?;
    }
    sites.extend(buffer.call_sites().map(|call| call.ret_addr));
    sites.sort_unstable();
    let spans = buffer.get_srclocs_sorted();
    let site_of = |return_address: u32| {
        let span = spans.get(spans.partition_point(|span| span.end < return_address))?;
        Some((return_address, MarkId::of(span.loc).filter(|_| span.start < return_address)?))
    };
    let lines = spans.iter().filter_map(|span| Some((span.start..span.end, MarkId::of(span.loc)?)));
    let frame = buffer.frame_layout().ok_or("no frame layout")?;
    let from_frame_pointer = |variable: DebugVariable| {
        let offset = frame.stackslots[variable.slot].offset as i32 - frame.frame_to_fp_offset as i32;
        (variable, offset)
    };
    let mut instructions = func.layout.blocks().flat_map(|block| func.layout.block_insts(block));
    // The arguments of a tail call may lie above the frame pointer, which then moves down.
    let exits = func.layout.blocks().filter_map(|block| func.layout.last_inst(block));
    let handed = exits
        .filter(|&exit| func.dfg.insts[exit].opcode().is_call())
        .map(|exit| 8 * func.dfg.inst_args(exit).len() as u32);
    Ok(Code {
        align: buffer.alignment,
        relocations,
        calls: sites.into_iter().filter_map(site_of).collect(),
        marks: tables.marks,
        entry_marks: tables.entry_marks,
        frame_size: frame.frame_to_fp_offset + handed.max().unwrap_or(0),
        calls_indirectly: instructions.any(|inst| func.dfg.insts[inst].opcode() == Opcode::CallIndirect),
        unwind: arch::unwind::of_body(isa, compiled),
        lines: if has_lines { lines.collect() } else { Vec::new() },
        variables: tables.variables.into_iter().map(from_frame_pointer).collect(),
        ..Code::raw(bytes)
    })
}

fn relocation(context: &Context, tables: &Tables, reloc: &FinalizedMachReloc) -> Option<Relocation> {
    let kind = arch::elf::kind_of(reloc.kind, reloc.addend)?;
    let target = match reloc.target {
        FinalizedRelocTarget::ExternalName(ExternalName::User(name)) => {
            tables.relocation_target(&context.func, name)?
        }
        FinalizedRelocTarget::ExternalName(ExternalName::LibCall(call)) => Symbol::Library(library(call)?),
        _ => return None,
    };
    Some(Relocation::new(reloc.offset, kind, target))
}

/// Like [`Library::Fmod`], each has a name that no module defines.
fn library(call: LibCall) -> Option<Library> {
    Some(Library::Math(match call {
        LibCall::Memcpy => return Some(Library::Memcpy),
        LibCall::FloorF32 => "floorf32",
        LibCall::FloorF64 => "floorf64",
        LibCall::CeilF32 => "ceilf32",
        LibCall::CeilF64 => "ceilf64",
        LibCall::TruncF32 => "truncf32",
        LibCall::TruncF64 => "truncf64",
        LibCall::NearestF32 => "roundevenf32",
        LibCall::NearestF64 => "roundevenf64",
        LibCall::FmaF32 => "fmaf32",
        LibCall::FmaF64 => "fmaf64",
        _ => return None,
    }))
}
