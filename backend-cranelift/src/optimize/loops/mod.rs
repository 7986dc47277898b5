//! Passes that reshape loops.

pub mod divisions;
pub mod peel;
pub mod rotate;
pub mod strides;
mod unroll;
mod vectorize;

use crate::clif::Body;
use crate::clif::analysis::{LoopId, Loops};
use crate::clif::edit::Repair;

/// Bounds what one function grows by.
const MOST_WIDENED: usize = 100;

/// Lets innermost loops do several turns at once, by vectors or else by copies. Tells whether it changed the
/// body.
pub fn widen(body: &mut Body, loops: &Loops) -> bool {
    let mut repair = Repair::default();
    let widens = |&id: &LoopId| {
        vectorize::vectorize(&mut body.func, loops, id).is_some()
            || unroll::unroll(body, loops, id, &mut repair).is_some()
    };
    let candidates = loops.by_priority(loops.innermost(), MOST_WIDENED);
    let changed = candidates.into_iter().filter(widens).take(MOST_WIDENED).count() > 0;
    repair.finish(body) || changed
}
