//! Our own passes over Cranelift IR, which run before Cranelift's.

use ir::FunctionId;

use crate::clif::Body;

/// Optimises across functions. `roots` are those that something other than a body may enter. Gives back the
/// bodies that are still needed, in their order.
pub fn across_functions(
    _module: &ir::Module,
    bodies: Vec<(FunctionId, Body)>,
    _roots: &[FunctionId],
) -> Vec<(FunctionId, Body)> {
    bodies
}

/// Optimises one function, right before it is expanded.
pub fn within_function(_body: &mut Body) {}
