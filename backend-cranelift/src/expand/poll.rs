//! Polls for a timeout or a cancellation, in each loop and in each function that calls another.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::entity::{EntityRef, SecondaryMap};
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::types::I8;
use cranelift_codegen::ir::{Block, InstBuilder, MemFlagsData, Opcode};
use runtime::{Context, Routine};

use crate::clif::{Body, Callee, Intrinsic, MarkId};

pub fn insert(body: &mut Body) {
    let cfg = ControlFlowGraph::with_function(&body.func);
    let tree = DominatorTree::with_function(&body.func, &cfg);
    let mut visited = SecondaryMap::<Block, bool>::new();
    let mut polled = Vec::new();
    let mut has_call = false;
    for &block in tree.cfg_rpo() {
        // Every cycle, also one with several entries, has an edge that goes back in this order.
        if cfg.pred_iter(block).any(|edge| !visited[edge.block]) {
            polled.push(block);
        }
        visited[block] = true;
        has_call |= body.func.layout.block_insts(block).any(|inst| {
            matches!(body.callee_of(inst), Some(Callee::Symbol(_) | Callee::Described(..)))
                || body.func.dfg.insts[inst].opcode() == Opcode::CallIndirect
        });
    }
    polled.extend(body.func.layout.entry_block().filter(|_| has_call));
    for block in polled {
        let mark =
            body.func.layout.block_insts(block).find_map(|inst| body.mark_of(inst)).unwrap_or(MarkId::new(0));
        let mut emit = body.emitter();
        emit.goto_first_insertion_point(block);
        emit.set_srcloc(mark.location());
        let flag = emit.context_word(Context::INTERRUPT);
        let is_raised = emit.ins().atomic_load(I8, MemFlagsData::trusted(), flag);
        emit.intrinsic(Intrinsic::When(Routine::Interrupted), &[is_raised]);
    }
}
