//! Polls for a timeout or a cancellation, in each loop and in each function that calls another.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::entity::EntityRef;
use cranelift_codegen::ir::types::I8;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Opcode};
use runtime::{Context, Routine};

use crate::clif::analysis::Graph;
use crate::clif::{Body, Callee, Intrinsic, MarkId};

pub fn insert(body: &mut Body) {
    let (func, graph) = (&body.func, Graph::new(&body.func));
    let has_call = graph.order().iter().flat_map(|&block| func.layout.block_insts(block)).any(|inst| {
        matches!(
            body.callee_of(inst),
            Some(Callee::Symbol(_) | Callee::Described(..) | Callee::Routine(Routine::Catch))
        ) || matches!(
            func.dfg.insts[inst].opcode(),
            Opcode::CallIndirect | Opcode::ReturnCall | Opcode::ReturnCallIndirect
        )
    });
    let polled = graph.order().iter().copied().filter(|&block| graph.closes_cycle(block));
    for block in polled.chain(func.layout.entry_block().filter(|_| has_call)) {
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
