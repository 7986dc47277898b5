//! Which register allocators a function gets: one of Cranelift's two, and perhaps ours after it.

use cranelift_codegen::ir::{Function, Opcode};

use crate::arch::Setting;
use crate::clif::Role;
use crate::clif::analysis::inspect::home;

/// The hasty one takes time for each pair of a block and a value that lives there, and gives each value a word of the frame.
const MOST_PAIRS: usize = 1 << 24;

/// Those are what Cranelift's allocator misjudges. Without any, ours would take longer for code that is no faster.
pub fn has_cold_ways(func: &Function) -> bool {
    let is_exit = |inst| func.dfg.insts[inst].trap_code() == Some(Role::Exit.code());
    func.layout
        .blocks()
        .any(|block| func.layout.is_cold(block) || func.layout.block_insts(block).any(is_exit))
}

/// For a function whose general registers are given out anew. The hasty one will do, unless floats or vectors need the other.
pub fn setting(func: &Function) -> Setting {
    let (dfg, mut crosses) = (&func.dfg, false);
    for block in func.layout.blocks() {
        for inst in func.layout.block_insts(block) {
            // Its frame may be one that is left as it is.
            if matches!(dfg.insts[inst].opcode(), Opcode::ReturnCall | Opcode::ReturnCallIndirect) {
                return Setting::Plain;
            }
            let is_branch = dfg.insts[inst].opcode().is_branch();
            let mut others = dfg.inst_values(inst).filter(|&value| !dfg.value_type(value).is_int());
            crosses = crosses
                || others.any(|value| is_branch || home(func, dfg.resolve_aliases(value)) != Some(block));
        }
    }
    let is_huge = dfg.num_blocks() * dfg.num_values() > MOST_PAIRS;
    if is_huge || crosses { Setting::Plain } else { Setting::Hasty }
}
