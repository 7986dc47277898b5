//! Arranges branches so that the common way falls through.
//!
//! Cranelift emits blocks in reverse postorder, in which the second edge of a `brif` comes before the first,
//! and puts the moves of an edge right behind its branch. So the edge that leaves a loop goes first and gets a
//! block for its moves, and a short arm that seldom runs becomes cold.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Function, Inst, InstructionData};

use crate::clif::analysis::inspect::terminator;
use crate::clif::analysis::{Edge, ExitTest, Loops};
use crate::clif::edit::{negate, split_edges};
use crate::optimize::branches::expected;

pub fn run(func: &mut Function, loops: &Loops) {
    for &from in loops.graph.order() {
        let Some(id) = loops.around(from) else { continue };
        let branch = terminator(func, from);
        let InstructionData::Brif { arg: condition, .. } = func.dfg.insts[branch] else { continue };
        if let Some(ExitTest { leave, stay, .. }) = ExitTest::of(func, loops, id, from) {
            let target = leave.target(func);
            if loops.graph.incoming(target).len() > 1 {
                split_edges(func, &[leave], target);
            }
            if leave.index == 1 && stay != loops[id].back {
                invert(func, branch);
            }
        } else if let Some(truth) = expected(func, condition) {
            let [common, rare] =
                [!truth, truth].map(|second| Edge { from, branch, index: second.into() }.target(func));
            let rejoins = Edge::jump_from(func, rare).is_some_and(|edge| edge.target(func) == common);
            // In a cold block each check is a call, which is too dear for a guess.
            let has_call =
                || func.layout.block_insts(rare).any(|inst| func.dfg.insts[inst].opcode().is_call());
            if rejoins && loops.graph.incoming(rare).len() == 1 && !has_call() {
                func.layout.set_cold(rare);
            }
        }
    }
}

/// Swaps the edges of a `brif`.
fn invert(func: &mut Function, branch: Inst) {
    let InstructionData::Brif { opcode, arg, blocks: [yes, no] } = func.dfg.insts[branch] else { return };
    let arg = negate(&mut FuncCursor::new(func).at_inst(branch), arg);
    func.dfg.insts[branch] = InstructionData::Brif { opcode, arg, blocks: [no, yes] };
}
