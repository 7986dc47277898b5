//! Our own passes over Cranelift IR, which run before Cranelift's.
//!
//! No pass changes a result, a side effect, or the reason, site and order of traps.

pub mod analysis;
pub mod edit;
pub mod simplify;
#[cfg(test)]
mod tests;

use cranelift_codegen::{settings, verify_function};
use ir::{FunctionId, Module};

use crate::clif::Body;
use crate::parallel;

/// Optimises across functions. `roots` are those that something other than a body may enter. Gives back the
/// bodies that are still needed, in their order, and simplified.
pub fn across_functions(
    _module: &Module,
    bodies: Vec<(FunctionId, Body)>,
    _roots: &[FunctionId],
) -> Vec<(FunctionId, Body)> {
    let instructions = bodies.iter().map(|(_, body)| body.func.dfg.num_insts()).sum();
    parallel::map(bodies, instructions, |(id, mut body)| {
        simplify::simplify(&mut body);
        (id, body)
    })
}

/// Optimises one function that is simplified, right before it is expanded.
pub fn within_function(_body: &mut Body) {}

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
