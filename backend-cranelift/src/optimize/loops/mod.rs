//! Passes that reshape loops.

pub mod divisions;
pub mod recurrence;
pub mod rotate;
pub mod strides;
mod unroll;
mod vectorize;

use super::analysis::Loops;
use super::edit::Repair;
use crate::clif::Body;

/// Lets each innermost loop do several turns at once, by vectors or else by copies. Tells whether it changed
/// the body.
pub fn widen(body: &mut Body, loops: &Loops) -> bool {
    let (mut repair, mut changed) = (None::<Repair>, false);
    for id in loops.innermost() {
        changed |= vectorize::vectorize(&mut body.func, loops, id).is_some()
            || unroll::unroll(body, loops, id, &mut repair).is_some();
    }
    repair.is_some_and(|repair| repair.finish(body)) || changed
}
