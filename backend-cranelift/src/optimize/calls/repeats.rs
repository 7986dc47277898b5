//! Unfolds a recursion whose branches repeat each other's calls, so that the simplifier merges them.
//!
//! In `f(n - 1) + f(n - 2)`, inlining the first call brings out a second `f(n - 2)`. The code after the inlined
//! call is copied for the path that recursed, so that the one call dominates the other. Needs a simplified
//! function whose outcome depends on its arguments alone, and changes nothing unless calls do merge.

use cranelift_codegen::entity::{EntitySet, SecondaryMap};
use cranelift_codegen::ir::{Block, Inst, Opcode};
use ir::FunctionId;

use super::called;
use super::inline::{Inlined, inline_call};
use crate::clif::Body;
use crate::clif::analysis::inspect::{signed, whole_size, with_constant};
use crate::clif::analysis::{Edge, Graph};
use crate::clif::edit::Repair;

/// The size at which unfolding stops, the most calls that are unfolded, and the most in a row that may
/// merge nothing.
const SIZE: usize = 400;
const STEPS: usize = 6;
const PATIENCE: usize = 3;

/// Tells whether it changed the body.
pub fn unfold(id: FunctionId, body: &mut Body, simplify: &dyn Fn(&mut Body)) -> bool {
    let mut chain = longest_chain(id, body);
    let width = chain.len();
    if width < 2 || Graph::new(&body.func).has_cycle() {
        return false;
    }
    let (template, mut trial) = (body.clone(), body.clone());
    let (mut changed, mut fruitless) = (false, 0);
    for _ in 0..STEPS {
        let Some(&call) = chain.iter().min_by_key(|&&call| distance(&trial, call)) else { break };
        let Inlined { after, returns, .. } = inline_call(&mut trial, call, &template);
        let before = calls_up_to(id, &trial, &Graph::new(&trial.func));
        if let Some(&busiest) = returns.iter().max_by_key(|edge| before[edge.from].0) {
            give_own_copy(&mut trial, busiest, after);
        }
        simplify(&mut trial);
        let unmerged = chain.len() - 1 + width;
        chain = longest_chain(id, &trial);
        fruitless += 1;
        if chain.len() < unmerged {
            (changed, fruitless) = (true, 0);
            body.clone_from(&trial);
        }
        if fruitless == PATIENCE || whole_size(&trial) > SIZE {
            break;
        }
    }
    changed
}

/// How far a call's arguments have moved. The nearest call is the one whose own calls the others may repeat.
fn distance(body: &Body, call: Inst) -> u64 {
    let dfg = &body.func.dfg;
    let offset = |&argument| {
        let (_, bits) = with_constant(&body.func, argument, Opcode::Iadd)?;
        Some(signed(bits, dfg.value_type(argument)).unsigned_abs())
    };
    dfg.inst_args(call).iter().filter_map(offset).fold(0, u64::saturating_add)
}

fn calls_in(id: FunctionId, body: &Body, block: Block) -> impl DoubleEndedIterator<Item = Inst> {
    body.func.layout.block_insts(block).filter(move |&inst| called(body, inst) == Some(id))
}

/// For each block, the most recursive calls on a path through its end, and the block before it on that path.
fn calls_up_to(id: FunctionId, body: &Body, graph: &Graph) -> SecondaryMap<Block, (usize, Option<Block>)> {
    let mut paths = SecondaryMap::<Block, (usize, Option<Block>)>::new();
    for &block in graph.order() {
        let predecessors = graph.incoming(block).iter().map(|edge| edge.from);
        let earlier = predecessors.filter(|&from| graph.rank(from) < graph.rank(block));
        let previous = earlier.max_by_key(|&from| paths[from].0);
        paths[block] =
            (previous.map_or(0, |from| paths[from].0) + calls_in(id, body, block).count(), previous);
    }
    paths
}

/// The recursive calls on the path that has the most, in order.
fn longest_chain(id: FunctionId, body: &Body) -> Vec<Inst> {
    let graph = Graph::new(&body.func);
    let paths = calls_up_to(id, body, &graph);
    let last = graph.order().iter().copied().max_by_key(|&block| paths[block].0);
    let path = std::iter::successors(last, |&block| paths[block].1);
    let mut chain: Vec<Inst> = path.flat_map(|block| calls_in(id, body, block).rev()).collect();
    chain.reverse();
    chain
}

/// Leads the edge into a copy of everything from its target on.
fn give_own_copy(body: &mut Body, edge: Edge, target: Block) {
    let (mut blocks, mut seen, mut work) = (Vec::new(), EntitySet::new(), vec![target]);
    while let Some(block) = work.pop() {
        if seen.insert(block) {
            blocks.push(block);
            work.extend(body.func.block_successors(block));
        }
    }
    let mut repair = Repair::default();
    if let Some(copied) = repair.copy(body, &blocks) {
        edge.retarget(&mut body.func, copied.block(target));
    }
    repair.finish(body);
}
