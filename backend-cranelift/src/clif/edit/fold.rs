//! Algebra on one instruction. It also brings equal computations into one form: a constant operand goes to
//! the right, and subtracting one becomes an addition.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I8};
use cranelift_codegen::ir::{Function, InstBuilder, InstructionData, Opcode, Type, Value, ValueDef};
use rustc_hash::FxHashMap;

use crate::clif::analysis::inspect::{
    binary, comparison, constant, definition, is_flag, is_signed, is_word, mask, signed, unary, with_constant,
};

/// How many rules are applied to one instruction.
const STEPS: usize = 6;

/// Constants at the top of the entry block, each made once.
#[derive(Default)]
pub struct Constants(FxHashMap<(Type, u64), Value>);

impl Constants {
    /// The constant of a type of at most 64 bits, from the low bits given.
    pub fn get(&mut self, func: &mut Function, ty: Type, bits: u64) -> Value {
        let bits = bits & mask(ty);
        *self.0.entry((ty, bits)).or_insert_with(|| {
            let entry = func.layout.entry_block().expect("a body has an entry block");
            let mut cursor = FuncCursor::new(func).at_first_insertion_point(entry);
            match ty {
                F32 => cursor.ins().f32const(f32::from_bits(bits as u32)),
                F64 => cursor.ins().f64const(f64::from_bits(bits)),
                _ => cursor.ins().iconst(ty, bits as i64),
            }
        })
    }

    /// The known constant with these bits. If there is none, `value` becomes it, and must go to the entry.
    pub fn adopt(&mut self, ty: Type, bits: u64, value: Value) -> Value {
        *self.0.entry((ty, bits)).or_insert(value)
    }
}

/// What an instruction comes to.
#[derive(Clone, Copy)]
pub enum Folded {
    /// A value that exists already.
    Value(Value),
    /// An instruction, perhaps the same.
    Instruction(InstructionData),
}

/// Simplifies an instruction whose one result has the type `ty`.
pub fn fold(func: &mut Function, constants: &mut Constants, mut data: InstructionData, ty: Type) -> Folded {
    let mut rules = Rules { func, constants, ty };
    for _ in 0..STEPS {
        match rules.apply(data) {
            Some(Folded::Instruction(simpler)) => data = simpler,
            Some(value) => return value,
            None => break,
        }
    }
    Folded::Instruction(data)
}

/// Whether a comparison of two constants is true.
pub fn holds(cond: IntCC, left: u64, right: u64, ty: Type) -> bool {
    let order = if is_signed(cond) { signed(left, ty).cmp(&signed(right, ty)) } else { left.cmp(&right) };
    match cond.unsigned() {
        IntCC::Equal => order.is_eq(),
        IntCC::NotEqual => order.is_ne(),
        IntCC::UnsignedLessThan => order.is_lt(),
        IntCC::UnsignedLessThanOrEqual => order.is_le(),
        IntCC::UnsignedGreaterThan => order.is_gt(),
        _ => order.is_ge(),
    }
}

fn evaluate(opcode: Opcode, left: u64, right: u64, ty: Type) -> Option<u64> {
    let count = right & u64::from(ty.bits() - 1);
    Some(match opcode {
        Opcode::Iadd => left.wrapping_add(right),
        Opcode::Isub => left.wrapping_sub(right),
        Opcode::Imul => left.wrapping_mul(right),
        Opcode::Band => left & right,
        Opcode::Bor => left | right,
        Opcode::Bxor => left ^ right,
        Opcode::Ishl => left << count,
        Opcode::Ushr => left >> count,
        Opcode::Sshr => (signed(left, ty) >> count) as u64,
        Opcode::Udiv => left.checked_div(right)?,
        Opcode::Urem => left.checked_rem(right)?,
        Opcode::Sdiv => signed(left, ty).checked_div(signed(right, ty))? as u64,
        Opcode::Srem => signed(left, ty).checked_rem(signed(right, ty))? as u64,
        _ => return None,
    })
}

fn is_associative(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::Iadd | Opcode::Imul | Opcode::Band | Opcode::Bor | Opcode::Bxor)
}

fn same(value: Value) -> Option<Folded> {
    Some(Folded::Value(value))
}

fn unary_of(opcode: Opcode, arg: Value) -> Option<Folded> {
    Some(Folded::Instruction(InstructionData::Unary { opcode, arg }))
}

fn binary_of(opcode: Opcode, left: Value, right: Value) -> Option<Folded> {
    Some(Folded::Instruction(InstructionData::Binary { opcode, args: [left, right] }))
}

fn comparison_of(cond: IntCC, left: Value, right: Value) -> Option<Folded> {
    Some(Folded::Instruction(InstructionData::IntCompare { opcode: Opcode::Icmp, cond, args: [left, right] }))
}

struct Rules<'a> {
    func: &'a mut Function,
    constants: &'a mut Constants,
    ty: Type,
}

impl Rules<'_> {
    fn apply(&mut self, data: InstructionData) -> Option<Folded> {
        match data {
            InstructionData::Binary { opcode, args: [left, right] } if is_word(self.ty) => {
                self.arithmetic(opcode, left, right)
            }
            InstructionData::Binary { opcode: Opcode::Iconcat, args: [low, high] } => self.rejoin(low, high),
            InstructionData::Binary { opcode, args: [left, right] } if self.ty.is_float() => {
                self.scale(opcode, left, right)
            }
            InstructionData::Unary { opcode, arg } if self.ty.is_int() => self.convert(opcode, arg),
            InstructionData::IntCompare { cond, args: [left, right], .. } if self.ty == I8 => {
                self.compare(cond, left, right)
            }
            InstructionData::Ternary { opcode: Opcode::Select, args: [condition, yes, no] } => {
                self.select(condition, yes, no)
            }
            _ => None,
        }
    }

    fn number(&mut self, bits: u64) -> Option<Folded> {
        same(self.constants.get(self.func, self.ty, bits))
    }

    fn with(&mut self, opcode: Opcode, left: Value, bits: u64) -> Option<Folded> {
        binary_of(opcode, left, self.constants.get(self.func, self.ty, bits))
    }

    fn arithmetic(&mut self, opcode: Opcode, left: Value, right: Value) -> Option<Folded> {
        use Opcode::*;
        match (constant(self.func, left), constant(self.func, right)) {
            (Some(left), Some(right)) => self.number(evaluate(opcode, left, right, self.ty)?),
            (None, Some(bits)) => self.by_constant(opcode, left, bits),
            (Some(_), None) if is_associative(opcode) => binary_of(opcode, right, left),
            (Some(0), None) if matches!(opcode, Ishl | Ushr | Sshr) => same(left),
            (Some(_), None) => None,
            (None, None) => match opcode {
                Isub | Bxor if left == right => self.number(0),
                Band | Bor if left == right => same(left),
                Isub => match binary(self.func, left, Iadd)? {
                    [kept, removed] | [removed, kept] if removed == right => same(kept),
                    _ => None,
                },
                _ if is_associative(opcode) && left > right => binary_of(opcode, right, left),
                _ => None,
            },
        }
    }

    fn by_constant(&mut self, opcode: Opcode, left: Value, bits: u64) -> Option<Folded> {
        use Opcode::*;
        match (opcode, bits) {
            (Iadd | Isub | Bor | Bxor | Ishl | Ushr | Sshr, 0) | (Imul | Udiv | Sdiv, 1) => same(left),
            (Imul | Band, 0) | (Urem | Srem, 1) => self.number(0),
            (Band, _) if bits == mask(self.ty) => same(left),
            (Isub, _) => self.with(Iadd, left, bits.wrapping_neg()),
            (Udiv, _) if bits.is_power_of_two() => self.with(Ushr, left, bits.ilog2().into()),
            (Urem, _) if bits.is_power_of_two() => self.with(Band, left, bits - 1),
            (Bxor, 1) if let Some((cond, a, b)) = comparison(self.func, left) => {
                comparison_of(cond.complement(), a, b)
            }
            _ if is_associative(opcode) => {
                let (inner, first) = with_constant(self.func, left, opcode)?;
                self.with(opcode, inner, evaluate(opcode, first, bits, self.ty)?)
            }
            _ => None,
        }
    }

    fn rejoin(&mut self, low: Value, high: Value) -> Option<Folded> {
        let dfg = &self.func.dfg;
        let ValueDef::Result(split, 0) = dfg.value_def(low) else { return None };
        let InstructionData::Unary { opcode: Opcode::Isplit, arg } = dfg.insts[split] else { return None };
        (dfg.value_def(high) == ValueDef::Result(split, 1)).then_some(Folded::Value(arg))
    }

    /// Doubling is an addition, and dividing by a power of two a multiplication, with the same rounding.
    fn scale(&mut self, opcode: Opcode, left: Value, right: Value) -> Option<Folded> {
        let number = |value| match definition(self.func, value)? {
            InstructionData::UnaryIeee32 { imm, .. } => Some(f32::from_bits(imm.bits()).into()),
            InstructionData::UnaryIeee64 { imm, .. } => Some(f64::from_bits(imm.bits())),
            _ => None,
        };
        let is_modest_power =
            |number: f64| number.to_bits() << 12 == 0 && (1e-30..1e30).contains(&number.abs());
        match (opcode, number(left), number(right)) {
            (Opcode::Fmul, Some(2.0), None) => binary_of(Opcode::Fadd, right, right),
            (Opcode::Fmul, None, Some(2.0)) => binary_of(Opcode::Fadd, left, left),
            (Opcode::Fdiv, None, Some(divisor)) if is_modest_power(divisor) => {
                let factor: f64 = 1.0 / divisor;
                let bits = if self.ty == F32 { (factor as f32).to_bits().into() } else { factor.to_bits() };
                self.with(Opcode::Fmul, left, bits)
            }
            _ => None,
        }
    }

    fn convert(&mut self, opcode: Opcode, operand: Value) -> Option<Folded> {
        use Opcode::*;
        if let Some(bits) = constant(self.func, operand).filter(|_| is_word(self.ty)) {
            return match opcode {
                Uextend | Ireduce => self.number(bits),
                Sextend => self.number(signed(bits, self.func.dfg.value_type(operand)) as u64),
                Ineg => self.number(bits.wrapping_neg()),
                Bnot => self.number(!bits),
                Popcnt => self.number(bits.count_ones().into()),
                Clz => self.number((bits.leading_zeros() + self.ty.bits() - 64).into()),
                Ctz => self.number(bits.trailing_zeros().min(self.ty.bits()).into()),
                Bswap => self.number(bits.swap_bytes() >> (64 - self.ty.bits())),
                _ => None,
            };
        }
        let InstructionData::Unary { opcode: inner, arg } = definition(self.func, operand)? else {
            return None;
        };
        match (opcode, inner) {
            (Uextend | Sextend, Uextend) | (Sextend, Sextend) | (Ireduce, Ireduce) => unary_of(inner, arg),
            (Ineg, Ineg) | (Bnot, Bnot) => same(arg),
            (Ireduce, Uextend | Sextend) => match self.func.dfg.value_type(arg).bits().cmp(&self.ty.bits()) {
                std::cmp::Ordering::Equal => same(arg),
                std::cmp::Ordering::Less => unary_of(inner, arg),
                std::cmp::Ordering::Greater => unary_of(Ireduce, arg),
            },
            _ => None,
        }
    }

    fn compare(&mut self, cond: IntCC, left: Value, right: Value) -> Option<Folded> {
        let ty = self.func.dfg.value_type(left);
        match (constant(self.func, left), constant(self.func, right)) {
            (Some(left), Some(right)) => self.number(holds(cond, left, right, ty).into()),
            (Some(_), None) => comparison_of(cond.swap_args(), right, left),
            (None, Some(bits)) => self.compare_with(cond, left, bits, ty),
            (None, None) if left == right => self.number(holds(cond, 0, 0, I8).into()),
            (None, None) => None,
        }
    }

    fn compare_with(&mut self, cond: IntCC, left: Value, bits: u64, ty: Type) -> Option<Folded> {
        match (cond, bits) {
            (IntCC::UnsignedGreaterThanOrEqual, 0) => return self.number(1),
            (IntCC::UnsignedLessThan, 0) => return self.number(0),
            (IntCC::Equal | IntCC::NotEqual, _) => {}
            _ => return None,
        }
        if let Some(narrow) = unary(self.func, left, Opcode::Uextend) {
            let narrow_type = self.func.dfg.value_type(narrow);
            // Comparing a byte would cost an extension more, unless it is a condition.
            let is_condition = matches!(
                definition(self.func, narrow).map(|data| data.opcode()),
                None | Some(Opcode::Icmp | Opcode::Fcmp | Opcode::Bxor | Opcode::Band | Opcode::Bor)
            );
            if is_condition && bits <= mask(narrow_type) {
                return comparison_of(cond, narrow, self.constants.get(self.func, narrow_type, bits));
            }
        }
        let is_kept = (cond == IntCC::Equal) == (bits == 1);
        match definition(self.func, left).filter(|_| ty == I8 && bits <= 1)? {
            InstructionData::IntCompare { .. } | InstructionData::FloatCompare { .. } if is_kept => {
                same(left)
            }
            InstructionData::IntCompare { cond, args: [a, b], .. } => comparison_of(cond.complement(), a, b),
            _ => None,
        }
    }

    fn select(&mut self, condition: Value, yes: Value, no: Value) -> Option<Folded> {
        if let Some(bits) = constant(self.func, condition) {
            return same(if bits != 0 { yes } else { no });
        }
        if yes == no {
            return same(yes);
        }
        let is_flag = is_flag(self.func, condition);
        match (constant(self.func, yes)?, constant(self.func, no)?) {
            (1, 0) if is_flag && self.ty == I8 => same(condition),
            (1, 0) if is_flag => unary_of(Opcode::Uextend, condition),
            _ => None,
        }
    }
}
