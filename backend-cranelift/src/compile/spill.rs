//! Keeps register allocation near linear in a function with thousands of live values.
//!
//! The allocator works on each pair of a value and a block that it is live in. Where those are far more
//! than the instructions, most values end up in the frame anyway, so the long-lived ones are put there first.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::ValueDef;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, Function, InstBuilder, StackSlot, StackSlotData, StackSlotKind, Value};
use rustc_hash::FxHashMap;

use crate::clif::analysis::Graph;
use crate::clif::analysis::inspect::{home, instructions};
use crate::clif::{Body, Callee};

/// The pairs that any function may have, which take the allocator about a tenth of a second.
const FREE_PAIRS: usize = 1 << 20;
const PAIRS_PER_INSTRUCTION: usize = 40;
/// A value is long-lived if it is live on more edges than this.
const SHORT_LIFE: usize = 32;

/// A life of so many edges before checks are expanded has some hundred thousand afterwards.
const LONGEST_LIFE: usize = 1 << 13;

/// It comes after Cranelift's optimiser, which would forward the stores.
pub fn run(func: &mut Function) {
    spill(func, usize::MAX);
}

/// For each value, the allocator clears a table that has grown with the longest life. Before checks are expanded, such
/// a life can be cut with one load for each block of the program, as for each case of a huge switch.
pub fn longest(body: &mut Body) {
    let checks =
        instructions(&body.func).filter(|&inst| matches!(body.callee_of(inst), Some(Callee::Intrinsic(_))));
    // Without many checks there are few values, and the loads would cost more than they save.
    if body.func.dfg.num_blocks() > LONGEST_LIFE && checks.count() > LONGEST_LIFE {
        spill(&mut body.func, LONGEST_LIFE);
    }
}

fn spill(func: &mut Function, longest: usize) {
    let budget = FREE_PAIRS + PAIRS_PER_INSTRUCTION * func.dfg.num_insts();
    if func.dfg.num_blocks() * func.dfg.num_values() <= budget {
        return;
    }
    func.dfg.resolve_all_aliases();
    let graph = Graph::new(func);
    let long_lived = long_lived(func, &graph, budget, longest);
    if long_lived.is_empty() {
        return;
    }
    let slots = long_lived.into_iter().map(|value| (value, new_slot(func, value))).collect::<Vec<_>>();
    reload_at_uses(func, &graph, &slots.iter().copied().collect());
    for (value, slot) in slots {
        store_at_definition(func, value, slot);
    }
}

/// If the function keeps to its budget, only those that live on more than `longest` edges.
fn long_lived(func: &Function, graph: &Graph, budget: usize, longest: usize) -> Vec<Value> {
    let mut uses = Vec::new();
    for &block in graph.order() {
        let values = func.layout.block_insts(block).flat_map(|inst| func.dfg.inst_values(inst));
        uses.extend(values.filter(|&value| home(func, value) != Some(block)).map(|value| (value, block)));
    }
    uses.sort_unstable();
    let by_value = || uses.chunk_by(|a, b| a.0 == b.0);
    let mut lives = Lives { func, graph, visited: SecondaryMap::new(), walk: 0, work: Vec::new() };
    let mut too_long = Vec::new();
    let spend = |left, uses: &[(Value, Block)]| {
        let edges = lives.edges(uses, left)?;
        too_long.extend((edges > longest).then_some(uses[0].0));
        Some(left - edges)
    };
    if by_value().try_fold(budget, spend).is_some() {
        return too_long;
    }
    by_value().filter(|uses| lives.edges(uses, SHORT_LIFE).is_none()).map(|uses| uses[0].0).collect()
}

struct Lives<'a> {
    func: &'a Function,
    graph: &'a Graph,
    /// The last walk that reached each block.
    visited: SecondaryMap<Block, u32>,
    walk: u32,
    work: Vec<Block>,
}

impl Lives<'_> {
    /// On how many edges the value with these uses is live, unless on more than `most`.
    fn edges(&mut self, uses: &[(Value, Block)], most: usize) -> Option<usize> {
        let (home, mut edges) = (home(self.func, uses[0].0), 0);
        self.walk += 1;
        self.work.clear();
        self.work.extend(uses.iter().map(|&(_, block)| block));
        while let Some(block) = self.work.pop() {
            if Some(block) != home && std::mem::replace(&mut self.visited[block], self.walk) != self.walk {
                let incoming = self.graph.incoming(block);
                edges = Some(edges + incoming.len()).filter(|&edges| edges <= most)?;
                self.work.extend(incoming.iter().map(|edge| edge.from));
            }
        }
        Some(edges)
    }
}

pub fn new_slot(func: &mut Function, value: Value) -> StackSlot {
    let bytes = func.dfg.value_type(value).bytes();
    func.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, bytes.ilog2() as u8))
}

/// Each block but a value's own loads it once, before its first use there.
fn reload_at_uses(func: &mut Function, graph: &Graph, slots: &FxHashMap<Value, StackSlot>) {
    let mut reloaded = SecondaryMap::<Value, Option<(Block, Value)>>::new();
    let (mut cursor, mut values) = (FuncCursor::new(func), Vec::new());
    for &block in graph.order() {
        cursor.goto_top(block);
        while let Some(inst) = cursor.next_inst() {
            values.extend(cursor.func.dfg.inst_values(inst));
            for value in values.iter_mut().filter(|value| slots.contains_key(value)) {
                if home(cursor.func, *value) == Some(block) {
                    continue;
                }
                let known = reloaded[*value].filter(|&(place, _)| place == block).map(|(_, copy)| copy);
                let ty = cursor.func.dfg.value_type(*value);
                let copy = known.unwrap_or_else(|| cursor.ins().stack_load(I64, ty, slots[value], 0));
                reloaded[std::mem::replace(value, copy)] = Some((block, copy));
            }
            cursor.func.dfg.overwrite_inst_values(inst, values.drain(..));
        }
    }
}

pub fn store_at_definition(func: &mut Function, value: Value, slot: StackSlot) {
    let mut cursor = FuncCursor::new(func);
    match cursor.func.dfg.value_def(value) {
        ValueDef::Result(inst, _) => cursor.goto_after_inst(inst),
        definition => cursor.goto_first_insertion_point(definition.unwrap_block()),
    }
    cursor.ins().stack_store(I64, value, slot, 0);
}
