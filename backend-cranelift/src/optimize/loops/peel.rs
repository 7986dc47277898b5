//! Replaces a short loop over memory with a constant count by a copy for each turn. Its checks then lie constant
//! distances apart, and the small arrays that it indexes can live in registers.
//!
//! Leaves the function to be simplified.

use crate::clif::Body;
use crate::clif::analysis::inspect::{access, constant, size};
use crate::clif::analysis::{Counted, ExitTest, LoopId, Loops};
use crate::clif::edit::{Repair, always_take};

const MOST_TURNS: u64 = 16;
/// Of all the copies of one loop.
const SIZE: usize = 160;
const MOST_LOOPS: usize = 30;

/// Tells whether it changed the body.
pub fn run(body: &mut Body, loops: &Loops) -> bool {
    let (mut repair, candidates) = (Repair::default(), loops.by_priority(loops.innermost(), MOST_LOOPS));
    let peeled = candidates.into_iter().filter_map(|id| peel(body, loops, id, &mut repair));
    peeled.take(MOST_LOOPS).for_each(drop);
    repair.finish(body)
}

/// `None` if the loop stays as it is.
fn peel(body: &mut Body, loops: &Loops, id: LoopId, repair: &mut Repair) -> Option<()> {
    let (this, blocks, func) = (&loops[id], loops.blocks(id), &body.func);
    loops.instructions(func, id).find_map(|inst| access(body, inst))?;
    let each = size(body, blocks);
    let tests = loops.unconditional_blocks(id).filter_map(|block| ExitTest::of(func, loops, id, block));
    tests.filter_map(|test| test.comparison(func)).find_map(|(_, _, limit)| constant(func, limit))?;
    (2 * each <= SIZE && !func.layout.is_cold(this.header)).then_some(())?;

    let counted = Counted::new(&mut body.func, loops, id)?;
    let guard = counted.guard(&mut body.func);
    constant(&body.func, guard).filter(|&holds| holds != 0)?;
    let last = constant(&body.func, counted.last_turn)
        .filter(|&last| last <= MOST_TURNS && each * last as usize <= SIZE)?;
    let copies: Vec<_> = (0..=last).map(|_| repair.copy(body, blocks)).collect::<Option<_>>()?;
    this.entry.retarget(&mut body.func, copies[0].block(this.header));
    for (turn, copy) in copies.iter().enumerate() {
        let next = copies.get(turn + 1);
        let [back, taken] =
            [this.back, next.map_or(counted.test.leave, |_| counted.test.stay)].map(|it| copy.edge(body, it));
        next.inspect(|next| back.retarget(&mut body.func, next.block(this.header)));
        always_take(&mut body.func, taken);
    }
    Some(())
}
