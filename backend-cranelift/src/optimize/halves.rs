//! Computes with the two halves of a 128-bit number, where only a sum or a product joins them.
//!
//! Cranelift shifts such a number as if it did not know the count, with a dozen instructions, and sees through none of that.
//!
//! Needs a simplified function, and leaves it to be simplified.

use cranelift_codegen::ir::types::{I64, I128};
use cranelift_codegen::ir::{Inst, InstBuilder, InstructionData, Opcode, Value};

use crate::clif::Body;
use crate::clif::analysis::Graph;
use crate::clif::analysis::inspect::{binary, constant, with_constant};
use crate::clif::edit::{Folder, replace_by, resolve_operands};

/// The low one, and the high one.
type Halves = [Value; 2];

/// Tells whether it changed the body.
pub fn run(body: &mut Body) -> bool {
    let func = &mut body.func;
    if func.dfg.values().all(|value| func.dfg.value_type(value) != I128) {
        return false;
    }
    let mut has_changed = false;
    for &block in Graph::new(func).order() {
        for inst in func.layout.block_insts(block).collect::<Vec<_>>() {
            resolve_operands(func, inst);
            if let Some(value) = rewrite(&mut Folder::before(func, inst), inst) {
                replace_by(func, inst, &[value]);
                has_changed = true;
            }
        }
    }
    has_changed
}

/// What takes the place of an instruction's result.
fn rewrite(folder: &mut Folder, inst: Inst) -> Option<Value> {
    use Opcode::*;
    let &[result] = folder.func.dfg.inst_results(inst) else { return None };
    let ty = folder.type_of(result);
    let [low, high] = match folder.func.dfg.insts[inst] {
        InstructionData::Unary { opcode: Ireduce, arg } if folder.type_of(arg) == I128 => {
            let [low, _] = halves(folder, arg);
            return Some(folder.resize(low, ty, false));
        }
        _ if ty != I128 => return None,
        InstructionData::Unary { opcode: opcode @ (Uextend | Sextend), arg } => {
            let low = folder.resize(arg, I64, opcode == Sextend);
            [low, extension(folder, low, opcode == Sextend)]
        }
        InstructionData::Unary { opcode: Bnot, arg } => {
            halves(folder, arg).map(|half| folder.unary(Bnot, I64, half))
        }
        InstructionData::Binary { opcode: opcode @ (Band | Bor | Bxor), args } => {
            let [left, right] = args.map(|arg| halves(folder, arg));
            [0, 1].map(|half| folder.binary(opcode, left[half], right[half]))
        }
        InstructionData::Binary { opcode: opcode @ (Ishl | Ushr | Sshr), args: [value, count] } => {
            let low = binary(folder.func, count, Opcode::Iconcat).map_or(count, |[low, _]| low);
            let count = constant(folder.func, low)? % 128;
            let value = halves(folder, value);
            shifted(folder, opcode, value, count)
        }
        InstructionData::Binary { opcode: Imul, args } => return widening_product(folder, args),
        _ => return None,
    };
    Some(folder.cursor().ins().iconcat(low, high))
}

fn halves(folder: &mut Folder, value: Value) -> Halves {
    binary(folder.func, value, Opcode::Iconcat).unwrap_or_else(|| folder.cursor().ins().isplit(value).into())
}

/// The high half of a number that fits the low one.
fn extension(folder: &mut Folder, low: Value, is_signed: bool) -> Value {
    if is_signed { folder.binary_with(Opcode::Sshr, low, 63) } else { folder.constant(I64, 0) }
}

fn shifted(folder: &mut Folder, opcode: Opcode, [low, high]: Halves, count: u64) -> Halves {
    // Bits go from one half into the other.
    let (from, into, towards, back) = match opcode {
        Opcode::Ishl => (low, high, Opcode::Ishl, Opcode::Ushr),
        _ => (high, low, Opcode::Ushr, Opcode::Ishl),
    };
    let moved = folder.binary_with(opcode, from, count % 64);
    let [from, into] = match count {
        0 => [from, into],
        1..64 => {
            let (kept, entering) =
                (folder.binary_with(towards, into, count), folder.binary_with(back, from, 64 - count));
            [moved, folder.binary(Opcode::Bor, kept, entering)]
        }
        _ => [extension(folder, from, opcode == Opcode::Sshr), moved],
    };
    if opcode == Opcode::Ishl { [from, into] } else { [into, from] }
}

/// The form that Cranelift makes one instruction of, if both factors fit a half.
fn widening_product(folder: &mut Folder, factors: [Value; 2]) -> Option<Value> {
    let func = &*folder.func;
    let factors = [binary(func, factors[0], Opcode::Iconcat)?, binary(func, factors[1], Opcode::Iconcat)?];
    let fits = |is_signed: bool, [low, high]: Halves| match (constant(func, low), constant(func, high)) {
        (_, bits) if !is_signed => bits == Some(0),
        (Some(low), Some(high)) => high == (low as i64 >> 63) as u64,
        _ => with_constant(func, high, Opcode::Sshr) == Some((low, 63)),
    };
    let is_signed =
        [false, true].into_iter().find(|&is_signed| factors.iter().all(|&it| fits(is_signed, it)))?;
    let mut cursor = folder.cursor();
    let [left, right] = factors.map(|[low, _]| match is_signed {
        true => cursor.ins().sextend(I128, low),
        false => cursor.ins().uextend(I128, low),
    });
    Some(cursor.ins().imul(left, right))
}
