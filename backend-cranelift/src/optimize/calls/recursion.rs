//! Makes a function that calls itself do more work in each call. Needs and leaves it simplified.

use cranelift_codegen::ir::{Block, Inst, InstBuilder, InstructionData, Opcode};
use ir::FunctionId;

use super::inline::inline_call;
use super::summary::Summary;
use super::{calls_of, tail};
use crate::clif::Body;
use crate::clif::analysis::Graph;
use crate::clif::analysis::inspect::{Values, instructions, is_speculable, whole_size};
use crate::clif::edit::at_end;
use crate::optimize::simplify::simplify;

/// The size up to which a function is inlined into itself. One that only computes may grow more, since it has
/// no checks that expansion will make larger.
const SIZE: usize = 160;
const COMPUTING_SIZE: usize = 450;
const ROUNDS: usize = 3;
/// The most code that is copied to each call to spare it the base cases.
const BASE_CASES: usize = 24;

pub fn optimize(id: FunctionId, body: &mut Body, summary: &Summary) {
    if !summary.can_move || summary.size > SIZE {
        return;
    }
    // A loop has no frames to show in the report of a trap.
    let is_loop = summary.is_silent && tail::to_loop(id, body);
    if is_loop {
        simplify(body);
    }
    let template = body.clone();
    let limit = if summary.only_computes && !is_loop { COMPUTING_SIZE } else { SIZE };
    for _ in 0..ROUNDS {
        let calls = calls_of(body, id);
        if calls.is_empty() || whole_size(body) + calls.len() * whole_size(&template) > limit {
            break;
        }
        calls.into_iter().for_each(|call| _ = inline_call(body, call, &template));
        simplify(body);
    }
    if let Some(quick) = base_cases(id, &template).filter(|_| !is_loop) {
        for call in calls_of(body, id) {
            let location = body.func.srcloc(call);
            // What is left of the call keeps its site, with no frame in between.
            for (_, copy) in inline_call(body, call, &quick).instructions {
                body.func.set_srcloc(copy, location);
            }
        }
        simplify(body);
    }
}

/// A function that returns where this one does after a little computing, and otherwise calls it. Most calls
/// of a recursion that branches are of that kind.
fn base_cases(id: FunctionId, body: &Body) -> Option<Body> {
    let InstructionData::Call { func_ref, .. } = body.func.dfg.insts[*calls_of(body, id).first()?] else {
        return None;
    };
    let (mut quick, graph) = (body.clone(), Graph::new(&body.func));
    let parameters = body.func.dfg.block_params(graph.order()[0]);
    let is_plain = |inst: Inst| {
        let opcode = body.func.dfg.insts[inst].opcode();
        is_speculable(opcode) || opcode.is_branch() || opcode.is_return()
    };
    let is_slow =
        |&block: &Block| graph.closes_cycle(block) || !body.func.layout.block_insts(block).all(is_plain);
    let func = &mut quick.func;
    for block in graph.order().iter().copied().filter(is_slow) {
        while let Some(inst) = func.layout.first_inst(block) {
            func.layout.remove_inst(inst);
        }
        let call = at_end(func, block).ins().call(func_ref, parameters);
        let results = Values::from(func.dfg.inst_results(call));
        at_end(func, block).ins().return_(&results);
    }
    simplify(&mut quick);
    let returns =
        instructions(&quick.func).filter(|&inst| quick.func.dfg.insts[inst].opcode() == Opcode::Return);
    (returns.count() > calls_of(&quick, id).len() && whole_size(&quick) <= BASE_CASES).then_some(quick)
}
