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

use cranelift_codegen::{settings, verify_function};
use ir::{FunctionId, Module};

use self::analysis::{Graph, Loops};
use self::simplify::{simplify, tidy};
use crate::clif::Body;

/// Optimises across functions. `roots` are those that something other than a body may enter. Gives back the
/// bodies that are still needed, in their order, and simplified.
pub fn across_functions(
    module: &Module,
    bodies: Vec<(FunctionId, Body)>,
    roots: &[FunctionId],
) -> Vec<(FunctionId, Body)> {
    calls::optimize(module, bodies, roots)
}

/// Optimises one function that is simplified, right before it is expanded.
pub fn within_function(body: &mut Body) {
    let graph = Graph::new(&body.func);
    if branches::selects::run(&mut body.func, &graph) {
        tidy(body);
        verify(body, "turning branches into selects");
    }
    let mut loops = Loops::prepare(&mut body.func);
    for pass in [
        loops::rotate::run,
        loops::divisions::run,
        memory::version::run,
        loops::recurrence::run,
        loops::widen,
    ] {
        if loops.as_ref().is_some_and(|loops| pass(body, loops)) {
            simplify(body);
            loops = Loops::prepare(&mut body.func);
        }
    }
    steer::run(body, loops.as_ref());
    verify(body, "steering");
}

/// With debug assertions, panics if a pass left the body invalid.
pub(crate) fn verify(body: &Body, after: &str) {
    if cfg!(debug_assertions)
        && let Err(errors) = verify_function(&body.func, &verifier_flags())
    {
        panic!("invalid after {after}: {errors}\n{body}");
    }
}

fn verifier_flags() -> settings::Flags {
    use settings::Configurable;
    let mut flags = settings::builder();
    flags.enable("enable_pinned_reg").expect("Cranelift has this setting");
    settings::Flags::new(flags)
}
