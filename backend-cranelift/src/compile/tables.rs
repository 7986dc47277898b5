//! Keeps the index of each jump table in range by a branch, so that the machine's steps can drop Cranelift's longer clamp.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, Function, InstBuilder, InstructionData, Opcode, Value};

use crate::clif::analysis::inspect::{comparison, constant, destinations, greatest, terminator, unary};
use crate::clif::analysis::{Edge, Graph};
use crate::clif::edit::{at_end, block_arguments, split_before};

/// How far a bound is looked for, in operations or in blocks.
const DEPTH: u32 = 3;

/// Afterwards no `br_table` takes its default.
pub fn guard(func: &mut Function) {
    let is_table = |edge: &Edge| func.dfg.insts[edge.branch].opcode() == Opcode::BrTable;
    let first_edges =
        func.layout.blocks().map(|from| Edge { from, branch: terminator(func, from), index: 0 });
    let defaults: Vec<Edge> = first_edges.filter(is_table).collect();
    if defaults.is_empty() {
        return;
    }
    let mut search = Search { func, graph: Graph::new(func), budget: 8 * func.dfg.num_blocks() };
    let open = defaults.into_iter().filter_map(|default| {
        let (index, len) =
            (func.dfg.inst_args(default.branch)[0], destinations(func, default.branch).len() - 1);
        let is_safe = search.is_below(default.from, index, len as u64, DEPTH);
        (!is_safe).then_some((default, index, len))
    });
    for (default, index, len) in open.collect::<Vec<_>>() {
        let (target, arguments) = (default.target(func), block_arguments(&default.arguments(func)));
        let (table, location) = (func.dfg.make_block(), func.srcloc(default.branch));
        split_before(func, default.branch, table);
        let mut cursor = at_end(func, default.from).with_srcloc(location);
        let ty = cursor.func.dfg.value_type(index);
        let len = cursor.ins().iconst(ty, len as i64);
        let is_case = cursor.ins().icmp(IntCC::UnsignedLessThan, index, len);
        cursor.ins().brif(is_case, table, &[], target, &arguments);
    }
}

struct Search<'a> {
    func: &'a Function,
    graph: Graph,
    /// How many more edges may be looked at.
    budget: usize,
}

impl Search<'_> {
    /// Whether a value lies below the limit at the end of a block.
    fn is_below(&mut self, block: Block, value: Value, limit: u64, depth: u32) -> bool {
        let (func, value) = (self.func, self.func.dfg.resolve_aliases(value));
        if greatest(func, value, DEPTH, &|_| None) < limit {
            return true;
        }
        let count = self.graph.incoming(block).len();
        let Some((depth, budget)) = depth.checked_sub(1).zip(self.budget.checked_sub(count)) else {
            return false;
        };
        self.budget = budget;
        // What the block computes may differ from what was tested in an earlier turn.
        if func.dfg.value_def(value).inst().and_then(|it| func.layout.inst_block(it)) == Some(block) {
            let wide = unary(func, value, Opcode::Ireduce).filter(|&it| func.dfg.value_type(it) == I64);
            return wide.is_some_and(|wide| self.is_below(block, wide, limit, depth));
        }
        count != 0
            && (0..count).all(|position| {
                let edge = self.graph.incoming(block)[position];
                let value = func.dfg.resolve_aliases(edge.substitute(func, &[value])[0]);
                implies_below(func, edge, value, limit) || self.is_below(edge.from, value, limit, depth)
            })
    }
}

/// Whether an edge is taken only if a value lies below the limit.
fn implies_below(func: &Function, edge: Edge, value: Value, limit: u64) -> bool {
    let InstructionData::Brif { arg, .. } = func.dfg.insts[edge.branch] else { return false };
    comparison(func, arg).is_some_and(|(condition, tested, bound)| {
        let covers = tested == value
            || unary(func, value, Opcode::Ireduce) == Some(tested)
            || unary(func, tested, Opcode::Uextend) == Some(value);
        match (if edge.index == 0 { condition } else { condition.complement() }, constant(func, bound)) {
            (IntCC::UnsignedLessThan, Some(bound)) => covers && bound <= limit,
            (IntCC::UnsignedLessThanOrEqual, Some(bound)) => covers && bound < limit,
            _ => false,
        }
    })
}
