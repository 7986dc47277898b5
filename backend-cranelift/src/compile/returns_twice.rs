//! Keeps the values that live across `setjmp` out of the register allocator's hands.
//!
//! The allocator gives a value's register or spill slot to another after its last use, and does not know that
//! `longjmp` can come back to a point before that. So each such value gets a slot that it is stored in and loaded
//! from, and each call a copy of that slot, which it restores whenever it returns.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, Function, Inst, InstBuilder, StackSlot, Value, ValueDef};
use rustc_hash::{FxHashMap, FxHashSet};

use super::spill::{new_slot, store_at_definition};
use crate::clif::Body;
use crate::clif::analysis::inspect::{home, instructions, returns_twice};
use crate::clif::analysis::{Edge, dominators};

/// It comes after Cranelift's optimiser, which would reuse values across such a call.
pub fn run(body: &mut Body) {
    if !body.tables.calls_setjmp {
        return;
    }
    let calls: Vec<Inst> = instructions(&body.func).filter(|&inst| returns_twice(body, inst)).collect();
    let func = &mut body.func;
    func.dfg.resolve_all_aliases();
    let crossing: Vec<Vec<Value>> = calls.iter().map(|&call| values_across(func, call)).collect();
    let mut values = crossing.concat();
    values.sort_unstable();
    values.dedup();
    let homes: FxHashMap<Value, StackSlot> =
        values.iter().map(|&value| (value, new_slot(func, value))).collect();
    load_at_uses(func, &homes);
    values.iter().for_each(|value| store_at_definition(func, *value, homes[value]));
    for (call, values) in calls.into_iter().zip(crossing) {
        for value in values {
            let (ty, home, kept) = (func.dfg.value_type(value), homes[&value], new_slot(func, value));
            let mut cursor = FuncCursor::new(func).at_inst(call);
            for (from, to) in [(home, kept), (kept, home)] {
                let copy = cursor.ins().stack_load(I64, ty, from, 0);
                cursor.ins().stack_store(I64, copy, to, 0);
                cursor.goto_after_inst(call);
            }
        }
    }
}

/// The values that are defined before the call, and used in code that can follow it.
fn values_across(func: &Function, call: Inst) -> Vec<Value> {
    let Some(start) = func.layout.inst_block(call) else { return Vec::new() };
    let (mut reached, mut work) = (FxHashSet::default(), vec![start]);
    while let Some(block) = work.pop() {
        work.extend(
            Edge::leaving(func, block).map(|edge| edge.target(func)).filter(|&next| reached.insert(next)),
        );
    }
    let rest_of_block = func.layout.block_insts(start).skip_while(|&inst| inst != call).skip(1);
    // A block that is entered anew also defines its own values anew.
    let from_outside = |&block: &Block| {
        let values = func.layout.block_insts(block).flat_map(|inst| func.dfg.inst_values(inst));
        values.filter(move |&value| home(func, value) != Some(block))
    };
    let mut values: Vec<Value> = reached.iter().flat_map(from_outside).collect();
    values.extend(rest_of_block.flat_map(|inst| func.dfg.inst_values(inst)));
    values.sort_unstable();
    values.dedup();
    let tree = dominators(func);
    values.retain(|&value| match func.dfg.value_def(value) {
        ValueDef::Result(inst, _) => inst != call && tree.dominates(inst, call, &func.layout),
        definition => tree.dominates(definition.unwrap_block(), call, &func.layout),
    });
    values
}

fn load_at_uses(func: &mut Function, homes: &FxHashMap<Value, StackSlot>) {
    for inst in instructions(func).collect::<Vec<_>>() {
        let mut operands: Vec<Value> = func.dfg.inst_values(inst).collect();
        for operand in &mut operands {
            if let Some(&home) = homes.get(operand) {
                let ty = func.dfg.value_type(*operand);
                *operand = FuncCursor::new(func).at_inst(inst).ins().stack_load(I64, ty, home, 0);
            }
        }
        func.dfg.overwrite_inst_values(inst, operands.into_iter());
    }
}
