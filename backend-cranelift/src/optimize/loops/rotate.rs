//! Moves the test at the top of a loop to its bottom, so that a turn takes one branch and not two. A copy of
//! the test guards the first turn. Leaves the function to be simplified.

use crate::clif::Body;
use crate::clif::analysis::inspect::size;
use crate::clif::analysis::{ExitTest, Loops};
use crate::clif::edit::Repair;

/// The largest header that is copied.
const SIZE: usize = 20;

/// Tells whether it changed the body.
pub fn run(body: &mut Body, loops: &Loops) -> bool {
    let mut repair = Repair::default();
    for id in loops.ids() {
        let (this, tests) = (&loops[id], |block| ExitTest::of(&body.func, loops, id, block).is_some());
        if !tests(this.header) || tests(this.latch()) || size(body, &[this.header]) > SIZE {
            continue;
        }
        let Some(copied) = repair.copy(body, &[this.header]) else { break };
        this.entry.retarget(&mut body.func, copied.block(this.header));
    }
    repair.finish(body)
}
