//! The last passes, which steer Cranelift's own choices. Simplifying would undo them.

mod anchors;
mod constants;
mod operands;
mod order;

use super::analysis::{Graph, Loops, dominators};
use crate::clif::Body;

/// Needs a function without aliases or unreachable blocks, and its loops if it has any.
pub fn run(body: &mut Body, loops: Option<&Loops>) {
    let func = &mut body.func;
    operands::run(func, loops);
    match loops {
        Some(loops) => {
            anchors::before_branches(func, &loops.graph, &loops.tree);
            anchors::before_counters(func, loops);
            order::run(func, loops);
        }
        None if func.layout.blocks().nth(2).is_some() => {
            let (graph, tree) = (Graph::new(func), dominators(func));
            anchors::before_branches(func, &graph, &tree);
        }
        None => {}
    }
    constants::run(func);
}
