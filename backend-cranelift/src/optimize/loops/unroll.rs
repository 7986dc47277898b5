//! Runs most turns of a tiny counted loop four at a time, without the tests between them.
//!
//! The unrolled loop goes before the original, and leaves it at least one turn, so that what follows stays as
//! it is. Leaves the function to be simplified.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, Function, InstBuilder, Opcode};

use crate::clif::Body;
use crate::clif::analysis::inspect::{constant, is_plain_load, is_speculable, size};
use crate::clif::analysis::{Counted, LoopId, Loops};
use crate::clif::edit::{Folder, Repair, always_take, block_arguments};

const COPIES: u64 = 4;
/// In a larger loop, the test is too small a part of the work.
const SIZE: usize = 12;

/// Whether the block holds nothing that a turn would wait for anyway.
fn is_quick(func: &Function, block: Block) -> bool {
    func.layout.block_insts(block).all(|inst| match func.dfg.insts[inst].opcode() {
        Opcode::Brif | Opcode::Store => true,
        Opcode::Fadd | Opcode::Fsub | Opcode::Fmul | Opcode::Fdiv | Opcode::Sqrt => false,
        opcode => {
            is_speculable(opcode) && !func.dfg.ctrl_typevar(inst).is_vector() || is_plain_load(func, inst)
        }
    })
}

/// `None` if the loop stays as it is.
pub fn unroll(body: &mut Body, loops: &Loops, id: LoopId, repair: &mut Repair) -> Option<()> {
    if !matches!(*loops.blocks(id), [block] if is_quick(&body.func, block) && size(body, &[block]) <= SIZE) {
        return None;
    }
    let (this, func) = (&loops[id], &mut body.func);
    let counted = Counted::new(func, loops, id)?;
    let guard = counted.guard(func);
    let mut folder = counted.induction.folder(func);
    let rounds = folder.binary_with(Opcode::Udiv, counted.last_turn, COPIES);
    let is_long = folder.compare_with(IntCC::NotEqual, rounds, 0);
    let enters = folder.binary(Opcode::Band, guard, is_long);
    // A step that is not known takes a division to count.
    if constant(func, enters) == Some(0) || constant(func, guard).is_none() {
        return None;
    }
    let copies: Vec<_> = (0..COPIES)
        .map(|_| repair.copy(body, &[this.header]).map(|copied| copied.edge(body, this.back)))
        .collect::<Option<_>>()?;
    let (func, first, last) = (&mut body.func, copies[0].from, *copies.last()?);
    for pair in copies.windows(2) {
        pair[0].retarget(func, pair[1].from);
        always_take(func, pair[0]);
    }
    let left = func.dfg.append_block_param(first, I64);
    let left = Folder::before(func, last.branch).binary_with(Opcode::Isub, left, 1);
    for (edge, condition, count) in [(last, left, left), (this.entry, enters, rounds)] {
        let values = block_arguments(&edge.arguments(func));
        let counted = [&values[..], &[count.into()]].concat();
        func.replace(edge.branch).brif(condition, first, &counted, this.header, &values);
    }
    Some(())
}
