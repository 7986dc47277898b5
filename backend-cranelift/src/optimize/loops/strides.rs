//! Strength reduction: an address that takes a multiplication in each turn becomes a pointer that the loop
//! steps. Leaves the function to be simplified.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Function, Inst, InstructionData, Opcode, Value};
use rustc_hash::FxHashMap;

use crate::clif::Body;
use crate::clif::analysis::inspect::{constant, operand_tree};
use crate::clif::analysis::{Induction, LoopId, Loops};
use crate::clif::edit::Folder;

/// Each pointer takes a register, so a loop gets at most this many parameters.
const PARAMETERS: usize = 7;
/// How many values are looked at behind an address.
const STEPS: usize = 12;

/// Tells whether it changed the body.
pub fn run(body: &mut Body, loops: &Loops) -> bool {
    loops.innermost().filter(|&id| reduce(&mut body.func, loops, id)).count() > 0
}

fn reduce(func: &mut Function, loops: &Loops, id: LoopId) -> bool {
    let this = &loops[id];

    let is_access = |&inst: &Inst| {
        matches!(func.dfg.insts[inst], InstructionData::Load { .. } | InstructionData::Store { .. })
    };
    let accesses: Vec<Inst> = loops
        .unconditional_blocks(id)
        .flat_map(|block| func.layout.block_insts(block))
        .filter(is_access)
        .collect();
    if accesses.is_empty() {
        return false;
    }
    let mut induction = Induction::new(func, loops, id);
    let mut pointers = FxHashMap::<Value, Value>::default();
    for access in accesses {
        let position = func.dfg.inst_args(access).len() - 1;
        let address = func.dfg.inst_args(access)[position];
        if !pointers.contains_key(&address)
            && func.dfg.num_block_params(this.header) < PARAMETERS
            && let Some(affine) = induction.affine(func, address).filter(|affine| !affine.needs_guard)
            && multiplies(func, loops, id, address)
        {
            let pointer = func.dfg.append_block_param(this.header, I64);
            let next = Folder::before(func, this.back.branch).binary(Opcode::Iadd, pointer, affine.step);
            this.entry.push_argument(func, affine.base);
            this.back.push_argument(func, next);
            pointers.insert(address, pointer);
        }
        func.dfg.inst_args_mut(access)[position] = pointers.get(&address).copied().unwrap_or(address);
    }
    !pointers.is_empty()
}

/// Whether the loop computes the address with a multiplication that no addressing mode does.
fn multiplies(func: &Function, loops: &Loops, id: LoopId, address: Value) -> bool {
    let tree = operand_tree(func, address, |value| loops.defines(func, id, value)).take(STEPS);
    tree.filter_map(|(_, inst)| inst).any(|inst| {
        func.dfg.insts[inst].opcode() == Opcode::Imul
            && !matches!(constant(func, func.dfg.inst_args(inst)[1]), Some(2 | 4 | 8))
    })
}
