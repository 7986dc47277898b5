//! Chooses between floats with a mask, where Cranelift's `select` would branch.
//!
//! A mask takes about as long to make as a missed branch costs on average. So it is used only for a sum that
//! the condition does not depend on, where nothing waits for it.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{Function, InstBuilder, InstructionData, MemFlagsData, Opcode, Type, Value};

use crate::clif::analysis::inspect::{definition, operand_tree};
use crate::clif::edit::Folder;

/// How many of the values behind a condition are looked at.
const STEPS: usize = 31;

/// Whether both values add to one sum, or are it, and the condition does not come from that sum.
pub fn suits(func: &Function, condition: Value, yes: Value, no: Value) -> bool {
    let sum_of = |value| as_sum(func, value).map(|(_, sum, _)| sum);
    let sum =
        [sum_of(yes), Some(yes)].into_iter().flatten().find(|&sum| sum == no || Some(sum) == sum_of(no));
    sum.is_some_and(|sum| is_independent(func, condition, sum))
}

fn as_sum(func: &Function, value: Value) -> Option<(Opcode, Value, Value)> {
    match definition(func, value)? {
        InstructionData::Binary { opcode: opcode @ (Opcode::Fadd | Opcode::Fsub), args: [sum, term] } => {
            Some((opcode, sum, term))
        }
        _ => None,
    }
}

fn is_independent(func: &Function, value: Value, of: Value) -> bool {
    operand_tree(func, value, |_| true).enumerate().all(|(step, (value, _))| step < STEPS && value != of)
}

/// `yes` if the condition holds, and otherwise `no`.
pub fn choose(folder: &mut Folder, condition: Value, yes: Value, no: Value) -> Value {
    let mask = mask(folder, condition, folder.type_of(yes));
    let sums = as_sum(folder.func, yes).zip(as_sum(folder.func, no)).filter(|(yes, no)| yes.1 == no.1);
    let mut cursor = folder.cursor();
    let Some((yes, no)) = sums else { return cursor.ins().bitselect(mask, yes, no) };
    let [first, second] = [yes, no]
        .map(|(opcode, _, term)| if opcode == Opcode::Fsub { cursor.ins().fneg(term) } else { term });
    let term = cursor.ins().bitselect(mask, first, second);
    cursor.ins().fadd(yes.1, term)
}

/// A float with all bits set if the condition holds, and otherwise none.
fn mask(folder: &mut Folder, condition: Value, ty: Type) -> Value {
    let (test, flags) = (definition(folder.func, condition), MemFlagsData::new());
    let mut cursor = folder.cursor();
    if let Some(InstructionData::FloatCompare { cond, args, .. }) = test
        && !matches!(cond, FloatCC::OrderedNotEqual | FloatCC::UnorderedOrEqual)
        && cursor.func.dfg.value_type(args[0]) == ty
        && let Some(vector) = ty.by(16 / ty.bytes())
    {
        // Only a comparison of vectors leaves its result among the floats.
        let [left, right] = args.map(|operand| cursor.ins().splat(vector, operand));
        let lanes = cursor.ins().fcmp(cond, left, right);
        let lanes = cursor.ins().bitcast(vector, flags, lanes);
        return cursor.ins().extractlane(lanes, 0);
    }
    let bits = cursor.ins().bmask(ty.as_int(), condition);
    cursor.ins().bitcast(ty, flags, bits)
}
