//! Moves the constants of a huge function from its start towards their uses.
//!
//! Thousands of them would all look live at once, and be spilled as if they were variables.

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::{Block, Function, Inst, Opcode, Value};

use crate::clif::analysis::dominators;
use crate::clif::analysis::inspect::terminator;
use crate::clif::edit::move_before;

/// So many may stay where they are.
const FEW: usize = 200;
/// How many dominators are tried for one that has the next use under it too.
const STEPS: usize = 32;

pub fn run(func: &mut Function) {
    let Some(entry) = func.layout.entry_block() else { return };
    let is_constant = |&inst: &Inst| {
        matches!(func.dfg.insts[inst].opcode(), Opcode::Iconst | Opcode::F32const | Opcode::F64const)
    };
    let constants: Vec<Inst> = func.layout.block_insts(entry).filter(is_constant).collect();
    if constants.len() <= FEW {
        return;
    }
    let start =
        func.layout.block_insts(entry).find(|inst| !is_constant(inst)).expect("a block has a terminator");
    func.dfg.resolve_all_aliases();
    let tree = dominators(func);
    // For each value, an instruction that comes no later than any use so far.
    let mut places = SecondaryMap::<Value, Option<(Block, Inst)>>::new();
    for &block in tree.cfg_rpo() {
        for inst in func.layout.block_insts(block) {
            for value in func.dfg.inst_values(inst) {
                let end = |block| (block, terminator(func, block));
                let first = places[value].unwrap_or((block, inst));
                let above = std::iter::successors(Some(first), |place| tree.idom(place.0).map(end));
                let place = above.take(STEPS).find(|place| tree.block_dominates(place.0, block));
                places[value] = place.or(Some((entry, start)));
            }
        }
    }
    for constant in constants {
        if let Some((_, place)) = places[func.dfg.first_result(constant)] {
            move_before(func, constant, place);
        }
    }
}
