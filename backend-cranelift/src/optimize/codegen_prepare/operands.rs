//! Gives instructions with a constant operand a faster form than Cranelift would.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Function, Inst, InstBuilder, InstructionData, MemFlagsData, Opcode, Value};
use smallvec::SmallVec;

use crate::clif::analysis::inspect::{Values, constant, definition, instructions, unary, with_constant};
use crate::clif::analysis::{LoopId, Loops};

/// How many of the 16 float registers a loop's constants may take.
const FLOAT_REGISTERS: usize = 8;

pub fn run(func: &mut Function, loops: Option<&Loops>) {
    let mut has_floats = false;
    let (mut products, mut shifts) = (Vec::new(), Vec::new());
    for inst in instructions(func) {
        match func.dfg.insts[inst] {
            InstructionData::Binary { opcode: Opcode::Imul, args: [left, right] }
                if let Some(factor @ (3 | 5 | 9 | 7 | 15 | 17 | 31 | 33)) = constant(func, right) =>
            {
                products.push((inst, left, factor));
            }
            InstructionData::Binary {
                opcode: Opcode::Ishl | Opcode::Ushr | Opcode::Sshr,
                args: [shifted, count],
            } => shifts
                .extend(unmasked(func, count, func.dfg.value_type(shifted).lane_bits()).map(|it| (inst, it))),
            InstructionData::UnaryIeee32 { .. } | InstructionData::UnaryIeee64 { .. } => has_floats = true,
            _ => {}
        }
    }
    shifts.into_iter().for_each(|(inst, count)| func.dfg.inst_args_mut(inst)[1] = count);
    for (inst, operand, factor) in products {
        multiply_by_shift(func, inst, operand, factor);
    }
    if let Some(loops) = loops.filter(|_| has_floats) {
        loops.innermost().for_each(|id| hold_floats(func, loops, id));
    }
}

/// What a count was masked from, if a shift of so many bits ignores the rest anyway.
fn unmasked(func: &Function, count: Value, bits: u32) -> Option<Value> {
    let narrow = [Opcode::Uextend, Opcode::Sextend].into_iter().find_map(|it| unary(func, count, it));
    let (source, mask) = with_constant(func, narrow.unwrap_or(count), Opcode::Band)?;
    (mask.trailing_ones() >= bits.ilog2()).then_some(source)
}

/// A factor next to a power of two takes one or two cycles, where a multiplication takes three.
fn multiply_by_shift(func: &mut Function, inst: Inst, operand: Value, factor: u64) {
    let is_above = (factor - 1).is_power_of_two();
    let power = if is_above { factor - 1 } else { factor + 1 };
    let shifted = FuncCursor::new(func).at_inst(inst).ins().ishl_imm_u(operand, i64::from(power.ilog2()));
    let opcode = if is_above { Opcode::Iadd } else { Opcode::Isub };
    func.dfg.insts[inst] = InstructionData::Binary { opcode, args: [shifted, operand] };
}

/// Cranelift would load or build a float constant in each turn. The same bits cast from an integer stay in a
/// register. Only arithmetic and comparisons get them, since elsewhere they would count as a NaN's payload.
fn hold_floats(func: &mut Function, loops: &Loops, id: LoopId) {
    use Opcode::*;

    let mut held = SmallVec::<[(Value, Value); FLOAT_REGISTERS]>::new();
    for inst in loops.instructions(func, id).collect::<Vec<_>>() {
        if !matches!(func.dfg.insts[inst].opcode(), Fadd | Fsub | Fmul | Fdiv | Fcmp) {
            continue;
        }
        for (position, operand) in Values::from(func.dfg.inst_args(inst)).into_iter().enumerate() {
            let (integer, bits) = match definition(func, operand) {
                Some(InstructionData::UnaryIeee32 { imm, .. }) => (I32, imm.bits().into()),
                Some(InstructionData::UnaryIeee64 { imm, .. }) => (I64, imm.bits()),
                _ => continue,
            };
            if held.len() < FLOAT_REGISTERS && held.iter().all(|&(constant, _)| constant != operand) {
                let ty = func.dfg.value_type(operand);
                let mut cursor = FuncCursor::new(func).at_inst(loops[id].entry.branch);
                let bits = cursor.ins().iconst(integer, bits as i64);
                held.push((operand, cursor.ins().bitcast(ty, MemFlagsData::new(), bits)));
            }
            if let Some(&(_, value)) = held.iter().find(|&&(constant, _)| constant == operand) {
                func.dfg.inst_args_mut(inst)[position] = value;
            }
        }
    }
}
