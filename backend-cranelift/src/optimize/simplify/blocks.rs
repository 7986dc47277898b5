//! Removes unreachable blocks, bypasses empty ones, and merges straight lines. Needs and leaves no aliases.

use cranelift_codegen::entity::EntitySet;
use cranelift_codegen::ir::{Block, Function, InstructionData, Opcode, ValueDef};

use crate::clif::analysis::inspect::{instructions, terminator};
use crate::clif::analysis::{Edge, Graph};
use crate::clif::edit::{always_take, bind_parameters};

/// The most arguments that are copied to each edge that bypasses a block.
const ARGUMENTS: usize = 32;

/// Takes the function's graph, if it is at hand, and gives the new one.
pub fn tidy(func: &mut Function, graph: Option<Graph>) -> Graph {
    let mut graph = graph.unwrap_or_else(|| prune(func));
    if bypass(func, &graph) {
        graph = prune(func);
    }
    if merge(func, &graph) {
        graph = Graph::new(func);
    }
    graph
}

fn prune(func: &mut Function) -> Graph {
    let graph = Graph::new(func);
    let unreachable: Vec<Block> = func.layout.blocks().filter(|&block| !graph.reaches(block)).collect();
    unreachable.into_iter().for_each(|block| func.layout.remove_block_and_insts(block));
    graph
}

/// Later blocks come first, so that one step takes an edge past a whole chain.
fn bypass(func: &mut Function, graph: &Graph) -> bool {
    let mut shared = None;
    let mut changed = false;
    for &block in graph.order().iter().rev() {
        changed |= join_equal_edges(func, block);
        let is_empty = func.layout.first_inst(block) == func.layout.last_inst(block);
        let Some(onward) = Edge::jump_from(func, block).filter(|_| is_empty) else { continue };
        let target = onward.target(func);
        let passed = func.dfg.num_block_params(target);
        // The block may be all that says that its edge is cold.
        let is_hint = func.layout.is_cold(block) && !func.layout.is_cold(target);
        if is_hint || passed > ARGUMENTS || graph.closes_cycle(block) {
            continue;
        }
        if func.dfg.num_block_params(block) > 0
            && shared.get_or_insert_with(|| blocks_with_shared_parameters(func)).contains(block)
        {
            continue;
        }
        let forwarded = onward.arguments(func);
        for &edge in graph.incoming(block) {
            // Cranelift would give each entry of a table that passes arguments a block of its own.
            if passed > 0 && func.dfg.insts[edge.branch].opcode() == Opcode::BrTable {
                continue;
            }
            let arguments = edge.substitute(func, &forwarded);
            edge.redirect(func, target, &arguments);
            changed = true;
        }
    }
    changed
}

/// Turns a `brif` whose edges are alike into a `jump`.
fn join_equal_edges(func: &mut Function, from: Block) -> bool {
    let branch = terminator(func, from);
    let InstructionData::Brif { blocks: [yes, no], .. } = func.dfg.insts[branch] else { return false };
    let pool = &func.dfg.value_lists;
    let are_alike = yes.block(pool) == no.block(pool) && yes.args(pool).eq(no.args(pool));
    if are_alike {
        always_take(func, Edge { from, branch, index: 0 });
    }
    are_alike
}

/// The blocks with a parameter that another block uses.
fn blocks_with_shared_parameters(func: &Function) -> EntitySet<Block> {
    let mut shared = EntitySet::with_capacity(func.dfg.num_blocks());
    for inst in instructions(func) {
        for value in func.dfg.inst_values(inst) {
            if let ValueDef::Param(owner, _) = func.dfg.value_def(value)
                && Some(owner) != func.layout.inst_block(inst)
            {
                shared.insert(owner);
            }
        }
    }
    shared
}

fn merge(func: &mut Function, graph: &Graph) -> bool {
    let (mut changed, mut has_aliases) = (false, false);
    for &block in graph.order() {
        while func.layout.is_block_inserted(block)
            && let Some(edge) = Edge::jump_from(func, block)
            && let target = edge.target(func)
            && graph.incoming(target).len() == 1
        {
            has_aliases |= func.dfg.num_block_params(target) > 0;
            bind_parameters(func, edge);
            func.layout.remove_inst(edge.branch);
            while let Some(inst) = func.layout.first_inst(target) {
                func.layout.remove_inst(inst);
                func.layout.append_inst(inst, block);
            }
            func.layout.remove_block(target);
            changed = true;
        }
    }
    if has_aliases {
        func.dfg.resolve_all_aliases();
    }
    changed
}
