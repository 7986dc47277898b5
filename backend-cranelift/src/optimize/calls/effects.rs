//! Finds what each function may have done when it returns. What a caller has checked or loaded then often outlasts the call.

use std::sync::Arc;

use cranelift_codegen::entity::EntitySet;
use cranelift_codegen::ir::{Block, Function, Inst, Opcode};
use ir::FunctionId;
use rustc_hash::FxHashMap;

use super::order::called;
use crate::clif::analysis::Graph;
use crate::clif::analysis::inspect::{destinations, terminator};
use crate::clif::{Body, Effects, Operation};

/// Tells each body of them.
pub fn run(bodies: &mut [(FunctionId, Body)]) {
    let mut all: FxHashMap<FunctionId, Effects> =
        bodies.iter().map(|&(id, _)| (id, Effects::CHECK)).collect();
    let (mut callers, mut work) = (FxHashMap::<FunctionId, Vec<FunctionId>>::default(), Vec::new());
    for &(id, ref body) in &*bodies {
        let mut own = Effects::CHECK;
        for inst in returning(&body.func).into_iter().flat_map(|block| body.func.layout.block_insts(block)) {
            match called(body, inst).filter(|callee| all.contains_key(callee)) {
                Some(callee) => callers.entry(callee).or_default().push(id),
                None => own = own.and(seen_by_caller(body, inst)),
            }
        }
        work.push((id, own));
    }
    while let Some((id, more)) = work.pop() {
        let both = all[&id].and(more);
        if all.insert(id, both) != Some(both) {
            work.extend(callers.get(&id).into_iter().flatten().map(|&caller| (caller, both)));
        }
    }
    let all = Arc::new(all);
    bodies.iter_mut().for_each(|(_, body)| body.effects_of_functions = all.clone());
}

/// The blocks that may lead to a return. Whatever catches a trap or a `longjmp` counts as having done anything.
fn returning(func: &Function) -> Vec<Block> {
    let (graph, mut seen, mut found) = (Graph::new(func), EntitySet::new(), Vec::new());
    let returns = |&block: &Block| {
        let end = terminator(func, block);
        destinations(func, end).is_empty() && func.dfg.insts[end].opcode() != Opcode::Trap
    };
    let mut work: Vec<Block> = graph.order().iter().copied().filter(returns).collect();
    while let Some(block) = work.pop() {
        if seen.insert(block) {
            found.push(block);
            work.extend(graph.incoming(block).iter().map(|edge| edge.from));
        }
    }
    found
}

fn seen_by_caller(body: &Body, inst: Inst) -> Effects {
    let opcode = body.func.dfg.insts[inst].opcode();
    match body.operation(inst) {
        Some(Operation::LeaveFrame { .. } | Operation::LifetimeEnd { .. }) => Effects::CHECK,
        _ if opcode.is_call() => body.effects(inst).unwrap_or(Effects::FREES),
        _ if opcode.can_store() => Effects::FILLS,
        _ => Effects::CHECK,
    }
}
