//! Puts the long-lived values of a huge function in the frame, and loads them where they are used.
//!
//! The allocator works on each pair of a value and a block that it is live in, and those can be far more than the instructions.

mod lives;
mod reload;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{
    Block, Function, InstBuilder, StackSlot, StackSlotData, StackSlotKind, Value, ValueDef,
};

use self::lives::Lives;
use crate::clif::analysis::Graph;
use crate::clif::analysis::inspect::instructions;
use crate::clif::{Body, Callee};

/// The pairs that any function may have, which take the allocator about a tenth of a second.
const FREE_PAIRS: usize = 1 << 20;
const PAIRS_PER_INSTRUCTION: usize = 40;
/// Where there are more, each value that is live on more edges than this goes to the frame.
const SHORT_LIFE: usize = 32;
/// A life of so many edges before checks are expanded has some hundred thousand afterwards.
const LONGEST_LIFE: usize = 1 << 13;

/// It comes after Cranelift's optimiser, which would forward the stores.
pub fn run(body: &mut Body) {
    let func = &mut body.func;
    if func.dfg.num_blocks() * func.dfg.num_values() > budget(func) {
        lives_within_budget(func);
    }
}

/// For each value, the allocator clears a table that has grown with the longest life. Before checks are expanded, such
/// a life can be cut with one load for each block of the program, as for each case of a huge switch.
pub fn longest(body: &mut Body) {
    let checks =
        instructions(&body.func).filter(|&inst| matches!(body.callee_of(inst), Some(Callee::Intrinsic(_))));
    // Without many checks there are few values, and the loads would cost more than they save.
    if body.func.dfg.num_blocks() > LONGEST_LIFE
        && checks.count() > LONGEST_LIFE
        && let Some((graph, lives)) = lives_within_budget(&mut body.func)
    {
        let edges = |blocks: &[Block]| blocks.iter().map(|&block| graph.incoming(block).len()).sum::<usize>();
        let longest = lives.iter().filter(|(_, blocks)| edges(blocks) > LONGEST_LIFE).map(|(value, _)| value);
        reload::in_each_block(&mut body.func, &graph, &longest.collect::<Vec<_>>());
    }
}

fn budget(func: &Function) -> usize {
    FREE_PAIRS + PAIRS_PER_INSTRUCTION * func.dfg.num_insts()
}

/// If the function exceeds its budget, it puts every long-lived value in the frame instead.
fn lives_within_budget(func: &mut Function) -> Option<(Graph, Lives)> {
    func.dfg.resolve_all_aliases();
    let graph = Graph::new(func);
    let Some(lives) = Lives::within(func, &graph, budget(func)) else {
        let long = Lives::longer_than(func, &graph, SHORT_LIFE);
        reload::in_each_block(func, &graph, &long);
        return None;
    };
    Some((graph, lives))
}

pub fn new_slot(func: &mut Function, value: Value) -> StackSlot {
    let bytes = func.dfg.value_type(value).bytes();
    func.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, bytes.ilog2() as u8))
}

pub fn store_at_definition(func: &mut Function, value: Value, slot: StackSlot) {
    let mut cursor = FuncCursor::new(func);
    match cursor.func.dfg.value_def(value) {
        ValueDef::Result(inst, _) => cursor.goto_after_inst(inst),
        definition => cursor.goto_first_insertion_point(definition.unwrap_block()),
    }
    cursor.ins().stack_store(I64, value, slot, 0);
}
