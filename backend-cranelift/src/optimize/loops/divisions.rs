//! Moves a division whose operands do not change out of its loop, which Cranelift never does.
//!
//! Its check stays in the loop. In the preheader it divides by 1 wherever it would fault, and then nothing gets
//! to use the result. Keeps the loops.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Inst, Opcode};

use crate::clif::Body;
use crate::clif::analysis::inspect::is_division;
use crate::clif::analysis::{Induction, Loops};
use crate::clif::edit::move_before;

/// Tells whether it changed the body.
pub fn run(body: &mut Body, loops: &Loops) -> bool {
    let (func, mut changed) = (&mut body.func, false);
    for id in loops.innermost() {
        let instructions = loops.unconditional_blocks(id).flat_map(|block| func.layout.block_insts(block));
        let divisions: Vec<Inst> =
            instructions.filter(|&inst| is_division(func.dfg.insts[inst].opcode())).collect();
        let mut induction = None;
        for division in divisions {
            let induction = induction.get_or_insert_with(|| Induction::new(func, loops, id));
            let (dividend, divisor) = (func.dfg.inst_args(division)[0], func.dfg.inst_args(division)[1]);
            if !induction.hoist(func, divisor) || !induction.hoist(func, dividend) {
                continue;
            }
            let (ty, opcode) = (func.dfg.value_type(divisor), func.dfg.insts[division].opcode());
            let mut folder = induction.folder(func);
            let mut faults = folder.compare_with(IntCC::Equal, divisor, 0);
            if opcode == Opcode::Sdiv {
                let is_least = folder.compare_with(IntCC::Equal, dividend, 1 << (ty.bits() - 1));
                let negates = folder.compare_with(IntCC::Equal, divisor, u64::MAX);
                let overflows = folder.binary(Opcode::Band, is_least, negates);
                faults = folder.binary(Opcode::Bor, faults, overflows);
            }
            let one = folder.constant(ty, 1);
            func.dfg.inst_args_mut(division)[1] = folder.select(faults, one, divisor);
            move_before(func, division, loops[id].entry.branch);
            changed = true;
        }
    }
    changed
}
