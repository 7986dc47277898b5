//! Keeps sums that cannot change out of loops.
//!
//! Cranelift adds a constant anew in each block that uses the sum, and makes a sum of two values anew in each address. Both of
//! those are then in the loop's registers, or are reloaded. It does not see through an addition that also gives a carry.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Function, InstBuilder, InstructionData, Opcode, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::clif::analysis::inspect::{Values, binary, constant, with_constant};
use crate::clif::analysis::{LoopId, Loops};

/// Needs a function without aliases.
pub fn run(func: &mut Function, loops: &Loops) {
    let (mut sums, mut seen) = (Vec::new(), FxHashSet::default());
    let mut limits = FxHashMap::default();
    for &block in loops.graph.order() {
        let Some(id) = loops.around(block).filter(|_| !func.layout.is_cold(block)) else { continue };
        for inst in func.layout.block_insts(block).collect::<Vec<_>>() {
            for (position, operand) in Values::from(func.dfg.inst_args(inst)).into_iter().enumerate() {
                if is_steady_sum(func, loops, id, operand) && seen.insert(operand) {
                    sums.push(operand);
                } else if let InstructionData::IntCompare { .. } = func.dfg.insts[inst]
                    && let Some((base, added)) = with_constant(func, operand, Opcode::Iadd)
                    && func.dfg.value_type(base) == I64
                    && !loops.defines(func, id, base)
                {
                    let limit = *limits.entry((id, base, added)).or_insert_with(|| {
                        let mut cursor = FuncCursor::new(func).at_inst(loops[id].entry.branch);
                        let added = cursor.ins().iconst(I64, added as i64);
                        cursor.ins().uadd_overflow(base, added).0
                    });
                    func.dfg.inst_args_mut(inst)[position] = limit;
                }
            }
        }
    }
    for sum in sums {
        let inst = func.dfg.value_def(sum).unwrap_inst();
        let args = binary(func, sum, Opcode::Iadd).expect("it was found as a sum");
        func.dfg.clear_results(inst);
        func.dfg.insts[inst] = InstructionData::Binary { opcode: Opcode::UaddOverflow, args };
        func.dfg.make_inst_results_reusing(inst, I64, [Some(sum)].into_iter());
    }
}

/// Whether it adds two variables before the loop.
fn is_steady_sum(func: &Function, loops: &Loops, id: LoopId, value: Value) -> bool {
    binary(func, value, Opcode::Iadd)
        .is_some_and(|parts| parts.iter().all(|&it| constant(func, it).is_none()))
        && func.dfg.value_type(value) == I64
        && !loops.defines(func, id, value)
}
