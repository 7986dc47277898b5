//! Gives a counted loop a copy without checks, which runs if one test of each whole range passes. Otherwise
//! the checked loop runs, so a trap still comes in its turn.
//!
//! Needs rotated loops in a simplified function, and leaves it to be simplified. It copies only small innermost
//! loops that have one exit and in which no byte stops being a number, and only so many of them, the deepest first.

use cranelift_codegen::ir::types::I8;
use cranelift_codegen::ir::{Block, Inst, InstBuilder};

use super::guard;
use crate::clif::analysis::inspect::{size, terminator};
use crate::clif::analysis::{Edge, ExitTest, LoopId, Loops};
use crate::clif::edit::{Repair, always_take, at_end, block_arguments, new_block};
use crate::clif::{Body, Loss, Operation};

const LARGEST: usize = 800;
/// Each copy adds tens of blocks, and Cranelift's time grows faster than the blocks of a function.
const MOST_LOOPS: usize = 100;

/// A loop and its copy, between which a branch chooses for now.
struct Pair {
    header: Block,
    choice: Block,
    /// Leads into the checked copy.
    fallback: Block,
}

/// Tells whether it changed the body.
pub fn run(body: &mut Body, loops: &Loops, is_interruptible: bool) -> bool {
    let mut candidates =
        loops.by_priority(loops.innermost().filter(|&id| is_candidate(body, loops, id)), MOST_LOOPS);
    candidates.truncate(MOST_LOOPS);
    if candidates.is_empty() {
        return false;
    }
    let mut repair = Repair::default();
    let pairs: Vec<Pair> =
        candidates.into_iter().map_while(|id| duplicate(body, &mut repair, loops, id)).collect();
    repair.finish(body);
    let Some(loops) = Loops::prepare(&mut body.func) else { return true };
    for Pair { header, choice, fallback } in pairs {
        if let Some(id) = loops.around(header) {
            guard::protect(body, &loops, id, fallback, is_interruptible);
        }
        // The guard, if there is one, is now the way to the checked copy.
        let edge = Edge { from: choice, branch: terminator(&body.func, choice), index: 0 };
        always_take(&mut body.func, edge);
    }
    true
}

fn is_candidate(body: &Body, loops: &Loops, id: LoopId) -> bool {
    let (func, blocks) = (&body.func, loops.blocks(id));

    let is_check = |inst: Inst| {
        matches!(body.operation(inst), Some(Operation::Access { .. } | Operation::Unpack { .. }))
    };
    let is_harmless = |inst| match body.operation(inst) {
        // The guard gives up unless it can show that these store only numbers with a value.
        Some(Operation::StoreUnset { .. } | Operation::Unpack { .. }) => true,
        Some(Operation::Fence { .. }) => false,
        _ => body.loss(inst) == Loss::Nothing,
    };
    let goes_on = |edge: &&Edge| !func.layout.is_cold(edge.target(func));
    loops.instructions(func, id).any(is_check)
        && !func.layout.is_cold(blocks[0])
        && size(body, blocks) <= LARGEST
        && loops.instructions(func, id).all(is_harmless)
        && loops.exits(func, id).iter().filter(goes_on).count() == 1
        && loops.unconditional_blocks(id).any(|block| ExitTest::of(func, loops, id, block).is_some())
}

fn duplicate(body: &mut Body, repair: &mut Repair, loops: &Loops, id: LoopId) -> Option<Pair> {
    let (header, entry) = (loops[id].header, loops[id].entry);
    let copy = repair.copy(body, loops.blocks(id))?.block(header);
    let func = &mut body.func;
    let arguments = block_arguments(&entry.arguments(func));
    let [choice, preheader, fallback] = [(); 3].map(|()| new_block(func, header));
    entry.redirect(func, choice, &[]);
    let mut cursor = at_end(func, choice);
    let unknown = cursor.ins().iconst(I8, 1);
    cursor.ins().brif(unknown, preheader, &[], fallback, &[]);
    at_end(func, preheader).ins().jump(header, &arguments);
    at_end(func, fallback).ins().jump(copy, &arguments);
    Some(Pair { header, choice, fallback })
}
