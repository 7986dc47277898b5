//! Makes a local only on the paths that use it, as a buffer for an error's message is.
//!
//! Needs a simplified function into which nothing has been inlined: the end of an inlined call would end a local
//! that was made within it.

use cranelift_codegen::entity::EntitySet;
use cranelift_codegen::ir::{Block, Inst, Value};
use rustc_hash::FxHashMap;

use crate::clif::analysis::inspect::instructions;
use crate::clif::analysis::{Graph, dominators};
use crate::clif::edit::move_before;
use crate::clif::{Body, LARGEST_MOVABLE_LOCAL};

pub fn run(body: &mut Body) {
    let is_local =
        |&inst: &Inst| body.started_local(inst).is_some_and(|[size, _]| size <= LARGEST_MOVABLE_LOCAL);
    let Some(entry) = body.func.layout.entry_block().filter(|_| !body.tables.calls_setjmp) else { return };
    let locals: Vec<Inst> = body.func.layout.block_insts(entry).filter(is_local).collect();
    if locals.is_empty() {
        return;
    }
    let (graph, tree) = (Graph::new(&body.func), dominators(&body.func));
    let parts = |(index, &local): (usize, &Inst)| {
        body.func.dfg.inst_results(local).iter().map(move |&part| (part, index))
    };
    let owners: FxHashMap<Value, usize> = locals.iter().enumerate().flat_map(parts).collect();
    // The block that dominates all uses of each.
    let mut homes: Vec<Option<Block>> = vec![None; locals.len()];
    for inst in instructions(&body.func) {
        for &index in body.func.dfg.inst_values(inst).filter_map(|value| owners.get(&value)) {
            let user = body.func.layout.inst_block(inst).unwrap_or(entry);
            let mut above =
                std::iter::successors(Some(homes[index].unwrap_or(user)), |&block| tree.idom(block));
            homes[index] = above.find(|&block| tree.block_dominates(block, user));
        }
    }
    // No block can run twice unless an edge leads from it or past it, back to it or before it.
    let (mut may_repeat, mut last_source) = (EntitySet::new(), 0);
    for &block in graph.order() {
        last_source =
            graph.incoming(block).iter().map(|edge| graph.rank(edge.from)).fold(last_source, u32::max);
        if last_source >= graph.rank(block) {
            may_repeat.insert(block);
        }
    }
    for (local, home) in locals.into_iter().zip(homes) {
        let once =
            std::iter::successors(home, |&block| tree.idom(block)).find(|&block| !may_repeat.contains(block));
        if let Some(first) =
            once.filter(|&block| block != entry).and_then(|block| body.func.layout.first_inst(block))
        {
            move_before(&mut body.func, local, first);
        }
    }
}
