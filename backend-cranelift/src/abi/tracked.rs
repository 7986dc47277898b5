//! Calls of the C functions that the runtime implements.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use ir::{FunctionSignature, TrackedImport};
use runtime::Routine;

use super::internal::{self, Parts};
use crate::clif::{Body, Cursorlike, Emitter};

/// The operand of [`Routine::Memcpy`] that holds the alignments of destination and source.
pub fn alignments(emit: &mut Emitter<impl Cursorlike>, to: u32, from: u32) -> Value {
    emit.word(u64::from(from) << 32 | u64::from(to))
}

pub fn call(emit: &mut Emitter<impl Cursorlike>, import: TrackedImport, arguments: &[Value]) -> Parts {
    let mut operands = arguments.to_vec();
    let routine = match import {
        TrackedImport::Malloc => Routine::Malloc,
        TrackedImport::Calloc => Routine::Calloc,
        TrackedImport::Realloc => Routine::Realloc,
        TrackedImport::AlignedAlloc => Routine::AlignedAlloc,
        TrackedImport::Free => Routine::Free,
        TrackedImport::Memmove => Routine::Memmove,
        TrackedImport::Memcpy => {
            operands.push(alignments(emit, 1, 1));
            Routine::Memcpy
        }
        TrackedImport::Memset => {
            let byte = emit.ins().band_imm_u(operands[2], 0xff);
            operands[2] = emit.resize(byte, I64, false);
            operands.push(emit.word(1));
            Routine::Memset
        }
    };
    let results = emit.routine(routine, &operands);
    if matches!(routine, Routine::Memcpy | Routine::Memmove | Routine::Memset) {
        arguments[..2].into()
    } else {
        results
    }
}

pub(super) fn adapter(import: TrackedImport, signature: &FunctionSignature) -> Body {
    let mut body = Body::new(internal::signature(signature));
    let mut emit = body.emitter();
    let arguments = emit.enter();
    let results = call(&mut emit, import, &arguments);
    emit.ins().return_(&results);
    body
}
