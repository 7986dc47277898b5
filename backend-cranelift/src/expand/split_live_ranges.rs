//! Gives each innermost loop without checks its own copies of the integers that it uses.
//!
//! The register allocator splits a long-lived value twice at most, and then reloads it at every use, also in
//! a loop that has registers to spare. A copy that lives only in the loop is judged on its own.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Function, Inst, InstBuilder, Value};
use rustc_hash::FxHashMap;

use crate::clif::analysis::inspect::{Values, constant, instructions};
use crate::clif::analysis::{Induction, LoopId, Loops};
use crate::clif::{Body, Callee, Intrinsic};

/// A loop that wants more would not keep them all in registers.
const MOST_COPIES: usize = 16;

/// Where checks remain, registers are short anyway.
pub fn run(body: &mut Body) {
    let is_check = |body: &Body, inst| {
        matches!(body.callee_of(inst), Some(Callee::Intrinsic(Intrinsic::Access(_) | Intrinsic::Step(_))))
    };
    let has_checks = instructions(&body.func).any(|inst| is_check(body, inst));
    let Some(loops) = has_checks.then(|| Loops::prepare(&mut body.func)).flatten() else { return };
    for id in loops.innermost() {
        if !loops.instructions(&body.func, id).any(|inst| is_check(body, inst)) {
            split(&mut body.func, &loops, id);
        }
    }
}

fn split(func: &mut Function, loops: &Loops, id: LoopId) {
    let hot = |func: &Function| -> Vec<Inst> {
        let blocks = loops.blocks(id).iter().filter(|&&block| !func.layout.is_cold(block));
        blocks.flat_map(|&block| func.layout.block_insts(block)).collect()
    };
    // What Cranelift would hoist anyway needs no copies of its operands.
    let mut induction = Induction::new(func, loops, id);
    for inst in hot(func) {
        if let Some(&result) = func.dfg.inst_results(inst).first().filter(|&&result| is_copied(func, result))
        {
            induction.hoist(func, result);
        }
    }
    let instructions = hot(func);

    let used = instructions.iter().flat_map(|&inst| func.dfg.inst_args(inst));
    let mut wanted: Vec<Value> =
        used.copied().filter(|&value| !loops.defines(func, id, value) && is_copied(func, value)).collect();
    wanted.sort_unstable();
    wanted.dedup();
    if wanted.len() > MOST_COPIES {
        return;
    }
    let entry = loops[id].entry;
    let copies: FxHashMap<Value, Value> =
        wanted.into_iter().map(|value| (value, copy(func, value, entry.branch))).collect();
    for inst in instructions {
        for operand in func.dfg.inst_args_mut(inst) {
            *operand = *copies.get(operand).unwrap_or(operand);
        }
    }
    let mut initial: Values = entry.arguments(func);
    for value in initial.iter_mut().take(MOST_COPIES) {
        if is_copied(func, *value) {
            *value = copy(func, *value, entry.branch);
        }
    }
    entry.redirect(func, loops[id].header, &initial);
}

fn is_copied(func: &Function, value: Value) -> bool {
    matches!(func.dfg.value_type(value), I32 | I64) && constant(func, value).is_none()
}

/// Adds and subtracts 1: the first gives a register of its own, and Cranelift does not see through the second.
fn copy(func: &mut Function, value: Value, before: Inst) -> Value {
    let (ty, mut cursor) = (func.dfg.value_type(value), FuncCursor::new(func).at_inst(before));
    let one = cursor.ins().iconst(ty, 1);
    let next = cursor.ins().iadd(value, one);
    cursor.ins().usub_overflow(next, one).0
}
