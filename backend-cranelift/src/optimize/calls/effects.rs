//! Finds the functions that end no allocation but their own locals. What a caller has checked still holds after those.

use std::sync::Arc;

use cranelift_codegen::ir::Inst;
use ir::FunctionId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::order::called;
use crate::clif::analysis::inspect::instructions;
use crate::clif::{Body, Loss, Operation};

/// Tells each body of them.
pub fn run(bodies: &mut [(FunctionId, Body)]) {
    let mut sparing: FxHashSet<FunctionId> = bodies.iter().map(|&(id, _)| id).collect();
    let (mut callers, mut work) = (FxHashMap::<FunctionId, Vec<FunctionId>>::default(), Vec::new());
    for &(id, ref body) in &*bodies {
        for inst in instructions(&body.func).filter(|&inst| body.func.dfg.insts[inst].opcode().is_call()) {
            match called(body, inst).filter(|callee| sparing.contains(callee)) {
                Some(callee) => callers.entry(callee).or_default().push(id),
                None if may_end_others(body, inst) => {
                    work.push(id);
                    break;
                }
                None => {}
            }
        }
    }
    while let Some(id) = work.pop() {
        sparing.remove(&id);
        work.extend(callers.remove(&id).unwrap_or_default());
    }
    let sparing = Arc::new(sparing);
    bodies.iter_mut().for_each(|(_, body)| body.functions_that_free_nothing = sparing.clone());
}

fn may_end_others(body: &Body, call: Inst) -> bool {
    body.effects(call).is_none_or(|effects| effects.loss == Loss::Lifetime)
        && !matches!(body.operation(call), Some(Operation::LeaveFrame { .. } | Operation::LifetimeEnd { .. }))
}
