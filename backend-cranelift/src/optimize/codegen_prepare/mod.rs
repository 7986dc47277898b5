//! The last passes, which shape the input of Cranelift's code generator. Simplifying would undo them.

mod constants;
mod operands;
mod order;
mod scheduling;

use crate::clif::Body;
use crate::clif::analysis::{Graph, Loops, dominators};

/// Needs a function without aliases or unreachable blocks, and its loops if it has any.
pub fn run(body: &mut Body, loops: Option<&Loops>) {
    let func = &mut body.func;
    operands::run(func, loops);
    match loops {
        Some(loops) => {
            scheduling::before_branches(func, &loops.graph, &loops.tree);
            scheduling::before_counters(func, loops);
            order::run(func, loops);
        }
        None if func.layout.blocks().nth(2).is_some() => {
            let (graph, tree) = (Graph::new(func), dominators(func));
            scheduling::before_branches(func, &graph, &tree);
        }
        None => {}
    }
    constants::run(func);
}
