//! The clean-up that runs between other passes.
//!
//! Needs valid SSA form among the reachable blocks. Leaves no alias, unreachable block or dead value, each
//! constant once and in the entry block, and a computation that a dominating one repeats replaced by it.

mod blocks;
mod dead;
mod facts;
mod idioms;
mod numbering;
mod range;
mod readonly;
mod replacements;
mod thread;

use crate::clif::Body;

/// How often a branch that was decided may lead to another look.
const ROUNDS: usize = 4;

/// Simplifies a function.
pub fn simplify(body: &mut Body) {
    resolve_aliases(body);
    let mut graph = blocks::tidy(&mut body.func, None);
    for round in 1..=ROUNDS {
        let decided = numbering::run(body, &graph);
        if decided {
            graph = blocks::tidy(&mut body.func, None);
        }
        dead::remove(body, &graph);
        let threaded = round < ROUNDS && thread::run(body, &graph);
        graph = blocks::tidy(&mut body.func, (!threaded).then_some(graph));
        if !decided && !threaded {
            break;
        }
    }
    crate::clif::verify(body, "simplification");
}

/// Only removes, bypasses and merges blocks, which is enough after a pass that exposes nothing to fold.
pub fn tidy(body: &mut Body) {
    resolve_aliases(body);
    blocks::tidy(&mut body.func, None);
}

/// Most passes leave none, and looking for one is far quicker than going through every operand.
fn resolve_aliases(body: &mut Body) {
    let dfg = &mut body.func.dfg;
    if dfg.values().any(|value| dfg.value_is_alias(value)) {
        dfg.resolve_all_aliases();
    }
}
