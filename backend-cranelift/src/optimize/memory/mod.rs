//! Passes that prove checks of memory needless, or keep memory in registers.

pub mod forward;
mod guard;
pub mod locals;
pub mod plain;
mod registers;
pub mod sink;
mod usage;
pub mod version;
mod zero;

use cranelift_codegen::ir::{Function, Inst};

use crate::clif::analysis::inspect::Values;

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

/// Replaces the aliases among an instruction's operands.
fn resolve_operands(func: &mut Function, inst: Inst) {
    let operands: Values = func.dfg.inst_values(inst).map(|value| func.dfg.resolve_aliases(value)).collect();
    func.dfg.overwrite_inst_values(inst, operands.into_iter());
}
