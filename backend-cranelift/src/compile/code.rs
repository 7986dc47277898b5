//! One function's machine code, and what the linker and debuggers need to know of it.

use std::ops::Range;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::entity::PrimaryMap;
use cranelift_codegen::ir::{ExternalName, LibCall, Opcode};
use cranelift_codegen::{Context, FinalizedMachReloc, FinalizedRelocTarget};

use super::{Compiler, Refusal, unwind};
use crate::clif::{DebugVariable, Library, Mark, MarkId, Symbol, Tables};

/// How an instruction uses the 32-bit distance, from its own end, that the linker fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceKind {
    /// It calls or jumps there.
    Branch,
    /// It is a `mov` from a word that holds the address, and can become a `lea` of the address.
    Address,
}

#[derive(Clone, Debug)]
pub struct Reference {
    /// Where the distance lies.
    pub offset: u32,
    pub kind: ReferenceKind,
    pub target: Symbol,
}

impl Reference {
    /// Lets one that would load an address compute it instead.
    pub fn make_direct(&self, code: &mut [u8]) {
        const LEA: u8 = 0x8d;
        if self.kind == ReferenceKind::Address {
            code[self.offset as usize - 2] = LEA;
        }
    }
}

/// All offsets count from the entry.
#[derive(Clone, Debug)]
pub struct Code {
    pub bytes: Vec<u8>,
    /// The length of `bytes`, which the linker takes away.
    pub len: u32,
    /// The byte at this offset must lie on a multiple of `align`.
    pub aligned_offset: u32,
    pub align: u32,
    /// What Cranelift compiled. A stack check may precede it, and that check's cold path follow it.
    pub body: Range<u32>,
    /// Ascending.
    pub references: Vec<Reference>,
    /// The return address of each call that has a site, ascending.
    pub calls: Vec<(u32, MarkId)>,
    pub marks: PrimaryMap<MarkId, Mark>,
    /// See [`Tables::entry_marks`].
    pub entry_marks: usize,
    /// The bytes that the body takes below its frame pointer.
    pub frame_size: u32,
    pub calls_indirectly: bool,
    /// How to unwind the body and what follows it, with offsets from the body's start.
    pub unwind: unwind::Rules,
    /// With debug information: the site of each stretch of code, ascending.
    pub lines: Vec<(Range<u32>, MarkId)>,
    /// With debug information: each variable's distance from the frame pointer.
    pub variables: Vec<(DebugVariable, i32)>,
}

impl Code {
    pub(super) fn raw(bytes: Vec<u8>) -> Self {
        let len = bytes.len() as u32;
        Code {
            bytes,
            len,
            aligned_offset: 0,
            align: 1,
            body: 0..len,
            references: Vec::new(),
            calls: Vec::new(),
            marks: PrimaryMap::new(),
            entry_marks: 0,
            frame_size: 0,
            calls_indirectly: false,
            unwind: Vec::new(),
            lines: Vec::new(),
            variables: Vec::new(),
        }
    }

    /// A function that only jumps to another.
    pub fn jump(target: Symbol) -> Self {
        let references = vec![Reference { offset: 1, kind: ReferenceKind::Branch, target }];
        Code { references, ..Code::raw(vec![0xe9, 0, 0, 0, 0]) }
    }

    /// A copy of an adapter that refers to one function.
    pub fn adapted_to(&self, function: Symbol) -> Self {
        let mut code = self.clone();
        code.references
            .iter_mut()
            .filter(|it| it.target == Symbol::Adapted)
            .for_each(|it| it.target = function.clone());
        code
    }

    pub(super) fn new(compiler: &Compiler, context: &Context, tables: Tables) -> Result<Self, Refusal> {
        let fault = |cause: &dyn std::fmt::Debug| Refusal::Fault(format!("{cause:?}"));
        let compiled = context.compiled_code().ok_or_else(|| fault(&"no code"))?;
        let (buffer, func) = (&compiled.buffer, &context.func);
        let references = buffer
            .relocs()
            .iter()
            .map(|reloc| reference(context, &tables, reloc).ok_or_else(|| fault(reloc)));
        let mut references = references.collect::<Result<Vec<_>, _>>()?;
        references.sort_by_key(|reference| reference.offset);
        let (mut bytes, mut sites) = (buffer.data().to_vec(), Vec::new());
        for here in references.extract_if(.., |reference| reference.target == Symbol::Here) {
            here.make_direct(&mut bytes);
            sites.push(here.offset + 4);
        }
        sites.extend(buffer.call_sites().map(|call| call.ret_addr));
        sites.sort_unstable();
        let spans = buffer.get_srclocs_sorted();
        let site_of = |return_address: u32| {
            let span = spans.get(spans.partition_point(|span| span.end < return_address))?;
            Some((return_address, MarkId::of(span.loc).filter(|_| span.start < return_address)?))
        };
        let lines = spans.iter().filter_map(|span| Some((span.start..span.end, MarkId::of(span.loc)?)));
        let frame = buffer.frame_layout().ok_or_else(|| fault(&"no frame layout"))?;
        let from_frame_pointer = |variable: DebugVariable| {
            let offset = frame.stackslots[variable.slot].offset as i32 - frame.frame_to_fp_offset as i32;
            (variable, offset)
        };
        let mut instructions = func.layout.blocks().flat_map(|block| func.layout.block_insts(block));
        Ok(Code {
            align: buffer.alignment,
            references,
            calls: sites.into_iter().filter_map(site_of).collect(),
            marks: tables.marks,
            entry_marks: tables.entry_marks,
            frame_size: frame.frame_to_fp_offset,
            calls_indirectly: instructions.any(|inst| func.dfg.insts[inst].opcode() == Opcode::CallIndirect),
            unwind: unwind::of_body(&*compiler.isa, compiled),
            lines: if compiler.options.debug { lines.collect() } else { Vec::new() },
            variables: tables.variables.into_iter().map(from_frame_pointer).collect(),
            ..Code::raw(bytes)
        })
    }
}

fn reference(context: &Context, tables: &Tables, reloc: &FinalizedMachReloc) -> Option<Reference> {
    let kind = match (reloc.kind, reloc.addend) {
        (Reloc::X86CallPCRel4 | Reloc::X86CallPLTRel4, -4) => ReferenceKind::Branch,
        (Reloc::X86GOTPCRel4, -4) => ReferenceKind::Address,
        _ => return None,
    };
    let target = match reloc.target {
        FinalizedRelocTarget::ExternalName(ExternalName::User(name)) => {
            tables.relocation_target(&context.func, name)?
        }
        FinalizedRelocTarget::ExternalName(ExternalName::LibCall(LibCall::Memcpy)) => {
            Symbol::Library(Library::Memcpy)
        }
        _ => return None,
    };
    Some(Reference { offset: reloc.offset, kind, target })
}
