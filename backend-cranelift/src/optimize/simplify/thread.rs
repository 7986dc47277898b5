//! Jump threading: an edge that passes a constant to a small block, which then branches on it, gets a copy of
//! that block that goes straight on. This is what `&&`, `||` and inlined predicates need.
//!
//! Headers are left alone, since a way into the middle of a loop would make it irreducible.

use cranelift_codegen::ir::{Block, Function, InstructionData, Opcode, Value, ValueDef};
use smallvec::SmallVec;

use crate::clif::Body;
use crate::clif::analysis::inspect::{comparison, constant, size, terminator, unary};
use crate::clif::analysis::{Edge, Graph};
use crate::clif::edit::{Repair, always_take, holds};

/// The largest block that is copied, and the most parameters that it may have.
const SIZE: usize = 6;
const PARAMETERS: usize = 32;

/// Tells whether it changed the graph.
pub fn run(body: &mut Body, graph: &Graph) -> bool {
    let mut repair = Repair::default();
    for &block in graph.order() {
        let branch = terminator(&body.func, block);
        let InstructionData::Brif { arg: condition, .. } = body.func.dfg.insts[branch] else { continue };
        let edges = graph.incoming(block);
        if edges.len() < 2
            || !(1..=PARAMETERS).contains(&body.func.dfg.num_block_params(block))
            || graph.closes_cycle(block)
        {
            continue;
        }
        let mut decided: [SmallVec<[Edge; 2]>; 2] = Default::default();
        for &edge in edges {
            if let Some(truth) = outcome(&body.func, block, edge, condition) {
                decided[usize::from(!truth)].push(edge);
            }
        }
        if decided.iter().all(SmallVec::is_empty) || size(body, &[block]) > SIZE {
            continue;
        }
        for (index, edges) in decided.iter().enumerate().filter(|(_, edges)| !edges.is_empty()) {
            let Some(copied) = repair.copy(body, &[block]) else { break };
            let onward = copied.edge(body, Edge { from: block, branch, index });
            always_take(&mut body.func, onward);
            edges.iter().for_each(|edge| edge.retarget(&mut body.func, onward.from));
        }
    }
    repair.finish(body)
}

/// What the block's condition is when it is entered by this edge.
fn outcome(func: &Function, block: Block, edge: Edge, condition: Value) -> Option<bool> {
    let passed = |value| match func.dfg.value_def(unary(func, value, Opcode::Uextend).unwrap_or(value)) {
        ValueDef::Param(owner, position) if owner == block => constant(func, edge.arguments(func)[position]),
        _ => None,
    };
    match comparison(func, condition) {
        Some((cond, left, right)) => {
            Some(holds(cond, passed(left)?, constant(func, right)?, func.dfg.value_type(left)))
        }
        None => Some(passed(condition)? != 0),
    }
}
