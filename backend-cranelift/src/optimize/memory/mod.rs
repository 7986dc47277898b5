//! Passes that prove checks of memory needless, or keep memory in registers.

pub mod forward;
mod guard;
pub mod locals;
mod registers;
mod usage;
pub mod version;

use cranelift_codegen::ir::{Function, Inst, Opcode, Value};
use runtime::Routine;

use super::analysis::inspect::{Values, with_constant};
use crate::clif::{Callee, Intrinsic};

/// The size of C's `errno`. No wider load reads it.
const ERRNO_BYTES: u8 = 4;

/// Which copies a local in registers may take part in. Only C can regain a pointer that travelled in pieces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Copies {
    /// Those of whole words among such locals.
    WholeWords,
    /// C: any among such locals. A callee's parameters may yet turn out to point to them.
    AmongLocals,
    /// C: also those from and to memory.
    All,
}

/// Whether a call that writes no tracked byte may set `errno`, which a foreign pointer can read.
fn sets_errno(callee: &Callee) -> bool {
    matches!(
        callee,
        Callee::Math(_)
            | Callee::Described(..)
            | Callee::Routine(Routine::Malloc | Routine::Calloc | Routine::AlignedAlloc)
            | Callee::Intrinsic(Intrinsic::When(Routine::DomainError))
    )
}

/// An address as another value and a constant.
fn split_offset(func: &Function, mut address: Value) -> (Value, i64) {
    let mut offset = 0i64;
    for _ in 0..4 {
        let Some((inner, more)) = with_constant(func, address, Opcode::Iadd) else { break };
        (address, offset) = (inner, offset.wrapping_add(more as i64));
    }
    (address, offset)
}

/// Replaces the aliases among an instruction's operands.
fn resolve_operands(func: &mut Function, inst: Inst) {
    let operands: Values = func.dfg.inst_values(inst).map(|value| func.dfg.resolve_aliases(value)).collect();
    func.dfg.overwrite_inst_values(inst, operands.into_iter());
}
