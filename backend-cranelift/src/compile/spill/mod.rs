//! Puts long-lived values in the frame where registers are short, and loads them near their uses.
//!
//! The allocator would spill most of them too, but piece by piece, with stores and moves in between. It also works
//! on each pair of a value and a block that it is live in, which in a huge function are far more than the instructions.

mod lives;
mod reload;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{
    Block, Function, InstBuilder, StackSlot, StackSlotData, StackSlotKind, Value, ValueDef,
};

use self::lives::Lives;
use crate::clif::analysis::Graph;
use crate::clif::analysis::inspect::{constant, instructions, may_call};
use crate::clif::{Body, Callee, Intrinsic};

/// The pairs that any function may have, which take the allocator about a tenth of a second.
const FREE_PAIRS: usize = 1 << 20;
const PAIRS_PER_INSTRUCTION: usize = 40;
/// Where there are more, each value that is live on more edges than this goes to the frame.
const SHORT_LIFE: usize = 32;
/// A life of so many edges before checks are expanded has some hundred thousand afterwards.
const LONGEST_LIFE: usize = 1 << 13;
/// A block is crowded if more integers than this are live at its start.
const CROWD: usize = 8;
/// A value that is live in more crowded blocks than this may go to the frame.
const LONG_CROWDING: usize = 16;

/// It comes after Cranelift's optimiser, which would forward the stores.
pub fn run(body: &mut Body, optimize: bool) {
    // It is inline checks that make registers short.
    let has_checks =
        optimize && may_call(body, |callee| matches!(callee, Callee::Intrinsic(Intrinsic::Access(_))));
    let (blocks, func) = (body.func.dfg.num_blocks(), &mut body.func);
    let may_be_crowded = has_checks && blocks > LONG_CROWDING;
    if (may_be_crowded || blocks * func.dfg.num_values() > budget(func))
        && let Some((graph, lives)) = lives_within_budget(func)
        && may_be_crowded
    {
        relieve_crowds(func, &graph, &lives);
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

fn relieve_crowds(func: &mut Function, graph: &Graph, lives: &Lives) {
    let is_integer = |value| func.dfg.value_type(value).is_int() && constant(func, value).is_none();
    let integers = || lives.iter().filter(|&(value, _)| is_integer(value));
    let mut crowds = SecondaryMap::<Block, usize>::with_capacity(func.dfg.num_blocks());
    integers().flat_map(|(_, blocks)| blocks).for_each(|&block| crowds[block] += 1);
    let is_crowded = |&&block: &&Block| crowds[block] > CROWD && !func.layout.is_cold(block);
    let long = integers().filter(|(_, blocks)| blocks.iter().filter(is_crowded).nth(LONG_CROWDING).is_some());
    let long = long.map(|(value, _)| value).filter(|&value| !is_variable(func, graph, value));
    let long: Vec<Value> = long.collect();
    if !long.is_empty() {
        reload::where_far(func, graph, &long);
    }
}

/// Whether it is a parameter at which several edges meet that are not cold. In a register, it gets round a loop sooner.
fn is_variable(func: &Function, graph: &Graph, value: Value) -> bool {
    let ValueDef::Param(block, _) = func.dfg.value_def(value) else { return false };
    graph.incoming(block).iter().filter(|edge| !func.layout.is_cold(edge.from)).nth(1).is_some()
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
