//! Our own passes over Cranelift IR, which run before Cranelift's.
//!
//! No pass changes a result, a side effect, or the reason, site and order of traps.

pub mod analysis;
mod branches;
mod calls;
pub mod edit;
mod loops;
mod memory;
pub mod simplify;
mod steer;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::verify_function;
use ir::{FunctionId, Module};

use self::analysis::{Graph, Loops};
use self::simplify::{simplify, tidy};
use crate::Options;
use crate::clif::Body;
use crate::compile::isa;

/// The deepest nest of loops that is optimised. Cranelift's hoisting takes the cube of the depth, and repairing
/// SSA form the square.
const LOOP_DEPTH: u32 = 64;

/// Optimises across functions. `roots` are those that something other than a body may enter. Gives back the
/// bodies that are still needed, in their order, and simplified.
pub fn across_functions(
    module: &Module,
    bodies: Vec<(FunctionId, Body)>,
    roots: &[FunctionId],
) -> Vec<(FunctionId, Body)> {
    calls::optimize(module, bodies, roots)
}

/// Once nothing more is inlined: lets C's small copies from and to memory go through registers.
pub fn settle_memory(body: &mut Body, is_c: bool) {
    if is_c && memory::locals::run(body, memory::Copies::All) {
        simplify(body);
        verify(body, "keeping locals in registers");
    }
}

/// Optimises one function that is simplified, right before it is expanded.
pub fn within_function(body: &mut Body) {
    let graph = Graph::new(&body.func);
    if branches::selects::run(&mut body.func, &graph) {
        tidy(body);
        verify(body, "turning branches into selects");
    }
    if memory::forward::run(body) {
        simplify(body);
    }
    let mut loops = Loops::prepare(&mut body.func);
    body.is_too_deep = loops.as_ref().is_some_and(|loops| loops.ids().any(|id| loops[id].depth > LOOP_DEPTH));
    if body.is_too_deep {
        return;
    }
    for pass in [
        loops::rotate::run,
        loops::divisions::run,
        drop_checks,
        loops::recurrence::run,
        loops::widen,
        loops::strides::run,
    ] {
        if loops.as_ref().is_some_and(|loops| pass(body, loops)) {
            simplify(body);
            loops = Loops::prepare(&mut body.func);
        }
    }
    steer::run(body, loops.as_ref());
    verify(body, "steering");
}

/// Makes copies of loops without their checks, where arms that held a check may now become selects.
fn drop_checks(body: &mut Body, loops: &Loops) -> bool {
    let changed = memory::version::run(body, loops);
    if changed {
        simplify(body);
        let graph = Graph::new(&body.func);
        branches::selects::run(&mut body.func, &graph);
    }
    changed
}

/// With debug assertions, panics if a pass left the body invalid.
pub(crate) fn verify(body: &Body, after: &str) {
    static TARGET: LazyLock<OwnedTargetIsa> =
        LazyLock::new(|| isa::build(&Options::default()).expect("the default options are valid"));
    if cfg!(debug_assertions)
        && let Err(errors) = verify_function(&body.func, &**TARGET)
    {
        panic!("invalid after {after}: {errors}\n{body}");
    }
}
