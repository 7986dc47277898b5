//! What is kept of Cranelift's output.

use std::ops::Range;

use cranelift_codegen::ir::{
    ArgumentPurpose, ExternalName, FuncRef, Function, InstructionData, LibCall, SourceLoc,
};
use cranelift_codegen::{Context, FinalizedMachReloc, FinalizedRelocTarget};
use rustc_hash::FxHashMap;

use crate::arch;
use crate::arch::machine::{Convention, Machine, Manner};
use crate::clif::analysis::inspect::instructions;
use crate::clif::{DebugVariable, Library, MarkId, Symbol, Tables};
use crate::code::{Code, Relocation};

/// The code of the function that the context has compiled.
pub fn code(context: &Context, tables: Tables, has_lines: bool, manner: Manner) -> Result<Code, String> {
    let compiled = context.compiled_code().ok_or("no code")?;
    let (buffer, func) = (&compiled.buffer, &context.func);
    let relocations = buffer
        .relocs()
        .iter()
        .map(|reloc| relocation(func, &tables, reloc).ok_or_else(|| format!("{reloc:?}")));
    let mut relocations = relocations.collect::<Result<Vec<_>, _>>()?;
    relocations.sort_by_key(|(relocation, _)| relocation.offset);
    let spans = buffer.get_srclocs_sorted();
    let location_at = |origin: u32| {
        let span = spans.get(spans.partition_point(|span| span.end <= origin));
        span.filter(|span| span.start <= origin).map_or(SourceLoc::default(), |span| span.loc)
    };
    let computed = computed_calls(func);
    let convention_at = |origin| computed.get(&location_at(origin)).copied().unwrap_or(Convention::UNKNOWN);
    let machine =
        Machine::read(buffer, &func.signature, relocations, convention_at).ok_or("unknown machine code")?;
    let mut layout = machine
        .finish(manner, |number| tables.called(FuncRef::from_u32(number)))
        .ok_or("machine code that cannot be rearranged")?;

    let (mut bytes, mut relocations) =
        (std::mem::take(&mut layout.bytes), std::mem::take(&mut layout.relocations));
    let here = relocations.extract_if(.., |relocation| relocation.target == Symbol::Here);
    let here: Vec<u32> = here.map(|here| arch::elf::compute_address(&mut bytes, here.offset)).collect();
    let mut here = here.into_iter().peekable();
    let (mut calls, mut lines) = (Vec::new(), Vec::<(Range<u32>, MarkId)>::new());
    for (place, origin, is_call) in layout.instructions() {
        let is_site = is_call || here.next_if_eq(&place.end).is_some();
        let Some(mark) = (is_site || has_lines).then(|| MarkId::of(location_at(origin))).flatten() else {
            continue;
        };
        calls.extend(is_site.then_some((place.end, mark)));
        match lines.last_mut() {
            Some((span, last)) if *last == mark && span.end == place.start => span.end = place.end,
            _ => lines.extend(has_lines.then_some((place, mark))),
        }
    }
    let frame = buffer.frame_layout().ok_or("no frame layout")?;
    let from_frame_pointer = |variable: DebugVariable| {
        let offset = frame.stackslots[variable.slot].offset as i32 - layout.frame.size as i32;
        (variable, offset)
    };
    // The arguments of a tail call may lie above the frame pointer, which then moves down.
    let exits = func.layout.blocks().filter_map(|block| func.layout.last_inst(block));
    let handed = exits
        .filter(|&exit| func.dfg.insts[exit].opcode().is_call())
        .map(|exit| 8 * func.dfg.inst_args(exit).len() as u32);
    Ok(Code {
        align: layout.align,
        relocations,
        calls,
        marks: tables.marks,
        entry_marks: tables.entry_marks,
        frame_size: layout.frame.size + handed.max().unwrap_or(0),
        calls_indirectly: !computed.is_empty(),
        unwind: arch::unwind::of_body(&layout, bytes.len() as u32),
        lines,
        loops: layout.loops,
        variables: tables.variables.into_iter().map(from_frame_pointer).collect(),
        ..Code::raw(bytes)
    })
}

/// The conventions of the calls through a register, by their locations.
fn computed_calls(func: &Function) -> FxHashMap<SourceLoc, Convention> {
    let mut conventions = FxHashMap::<SourceLoc, Convention>::default();
    for inst in instructions(func) {
        let Some(signature) = func.dfg.call_signature(inst).map(|it| &func.dfg.signatures[it]) else {
            continue;
        };
        let own = match func.dfg.insts[inst] {
            // Cranelift first calls `memcpy` in that way.
            _ if signature
                .params
                .iter()
                .any(|it| matches!(it.purpose, ArgumentPurpose::StructArgument(_))) =>
            {
                Convention::UNKNOWN
            }
            InstructionData::CallIndirect { .. } => Convention::of(signature),
            _ => continue,
        };
        conventions.entry(func.srcloc(inst)).and_modify(|it| *it = it.or(own)).or_insert(own);
    }
    conventions
}

/// With the convention of what it calls.
fn relocation(
    func: &Function,
    tables: &Tables,
    reloc: &FinalizedMachReloc,
) -> Option<(Relocation, Convention)> {
    let kind = arch::elf::kind_of(reloc.kind, reloc.addend)?;
    let (target, signature) = match reloc.target {
        FinalizedRelocTarget::ExternalName(ExternalName::User(name)) => {
            tables.relocation_target(func, name)?
        }
        FinalizedRelocTarget::ExternalName(ExternalName::LibCall(call)) => {
            (Symbol::Library(library(call)?), None)
        }
        _ => return None,
    };
    Some((Relocation::new(reloc.offset, kind, target), signature.map_or(Convention::UNKNOWN, Convention::of)))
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
