//! What is known about integers at a point of the dominator tree: their ranges, and how pairs are ordered.

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::types::I8;
use cranelift_codegen::ir::{Function, InstructionData, Opcode, Type, Value};
use ir::ScopedMap;

use super::range::Range;
use crate::clif::analysis::inspect::{constant, definition, is_word, mask, with_constant};
use crate::clif::edit::holds;

/// How deep a condition made of others is followed.
const DEPTH: u32 = 3;

/// A set of the five ways in which two integers can be ordered, read as signed and as unsigned.
type Orders = u8;

fn orders(cond: IntCC) -> Orders {
    let examples = [(0, 0), (0, 1), (1, 0), (0, 255), (255, 0)];
    examples.into_iter().fold(0, |set, (left, right)| set << 1 | u8::from(holds(cond, left, right, I8)))
}

fn ordered_pair(cond: IntCC, left: Value, right: Value) -> ((Value, Value), Orders) {
    if left < right { ((left, right), orders(cond)) } else { ((right, left), orders(cond.swap_args())) }
}

#[derive(Default)]
pub struct Facts {
    ranges: SecondaryMap<Value, Option<Range>>,
    /// What each assumption hid. Other ranges hold wherever their value can be used, and stay.
    hidden: Vec<(Value, Option<Range>)>,
    excluded: ScopedMap<(Value, Value), Orders>,
}

impl Facts {
    /// Stands for what is known now.
    pub fn level(&self) -> [usize; 2] {
        [self.hidden.len(), self.excluded.level()]
    }

    /// Forgets what was assumed since then.
    pub fn return_to(&mut self, [hidden, excluded]: [usize; 2]) {
        self.hidden.drain(hidden..).rev().for_each(|(value, range)| self.ranges[value] = range);
        self.excluded.return_to(excluded);
    }

    /// The range of an integer of at most 64 bits.
    pub fn range(&self, func: &Function, value: Value) -> Range {
        let ty = func.dfg.value_type(value);
        if let Some(bits) = constant(func, value) {
            return Range::between(ty, bits.into(), bits.into());
        }
        let own = self.ranges[value].unwrap_or_else(|| Range::full(ty));
        // More may have become known about the operand since the sum was computed.
        let sum = with_constant(func, value, Opcode::Iadd);
        sum.and_then(|(left, added)| own.intersection(self.ranges[left]?.shifted(added))).unwrap_or(own)
    }

    pub fn is_natural(&self, func: &Function, value: Value) -> bool {
        self.range(func, value).bounds(true).0 >= 0
    }

    /// Notes a range that holds wherever the value can be used.
    pub fn define(&mut self, value: Value, range: Range) {
        if !range.is_full() {
            self.ranges[value] = Some(range);
        }
    }

    /// The range of an instruction's result, from those of its operands.
    pub fn derive(&self, func: &Function, data: InstructionData, ty: Type) -> Option<Range> {
        use Opcode::*;
        let range = |value| self.range(func, value);
        let between = |(low, high)| Some(Range::between(ty, low, high));
        match data {
            InstructionData::IntCompare { cond, args: [left, right], .. } => between(
                self.compare(func, cond, left, right).map_or((0, 1), |truth| (truth.into(), truth.into())),
            ),
            InstructionData::FloatCompare { .. } => between((0, 1)),
            InstructionData::Unary { opcode: opcode @ (Uextend | Sextend | Ireduce), arg }
                if is_word(func.dfg.value_type(arg)) =>
            {
                between(range(arg).bounds(opcode == Sextend))
            }
            InstructionData::Unary { opcode: opcode @ (Clz | Ctz | Popcnt), arg } => {
                let finds_a_one = opcode != Popcnt && range(arg).bounds(false).0 > 0;
                between((0, i128::from(ty.bits()) - i128::from(finds_a_one)))
            }
            InstructionData::Ternary { opcode: Select, args: [_, yes, no] } => {
                Some(range(yes).union(range(no)))
            }
            InstructionData::Binary { opcode, args: [left, right] } => {
                if !matches!(opcode, Band | Ushr | Urem | Srem | Udiv) && self.ranges[left].is_none() {
                    return None;
                }
                let shifts_by_wide = !is_word(func.dfg.value_type(right));
                if shifts_by_wide { None } else { derive_binary(opcode, range(left), range(right), ty) }
            }
            _ => None,
        }
    }

    /// Whether a condition is known to be non-zero, or zero.
    pub fn truth(&self, func: &Function, condition: Value) -> Option<bool> {
        if !is_word(func.dfg.value_type(condition)) {
            return None;
        }
        match (self.range(func, condition).bounds(false), definition(func, condition)) {
            ((0, 0), _) => Some(false),
            ((1.., _), _) => Some(true),
            (_, Some(InstructionData::IntCompare { cond, args: [left, right], .. })) => {
                self.compare(func, cond, left, right)
            }
            _ => None,
        }
    }

    fn compare(&self, func: &Function, cond: IntCC, left: Value, right: Value) -> Option<bool> {
        let (pair, _) = ordered_pair(cond, left, right);
        let excluded = self.excluded.get(&pair).copied().unwrap_or(0);
        let ranges =
            is_word(func.dfg.value_type(left)).then(|| (self.range(func, left), self.range(func, right)));
        let is_impossible = |cond| {
            excluded != 0 && ordered_pair(cond, left, right).1 & !excluded == 0
                || ranges.is_some_and(|(left, right)| {
                    right.satisfying(cond).and_then(|passing| passing.intersection(left)).is_none()
                })
        };
        if is_impossible(cond) { Some(false) } else { is_impossible(cond.complement()).then_some(true) }
    }

    /// Notes that a condition is non-zero, or zero.
    pub fn assume(&mut self, func: &Function, condition: Value, truth: bool) {
        self.assume_within(func, condition, truth, DEPTH);
    }

    fn assume_within(&mut self, func: &Function, condition: Value, truth: bool, depth: u32) {
        let ty = func.dfg.value_type(condition);
        if depth == 0 || !is_word(ty) {
            return;
        }
        let range = if truth { Range::between(ty, 1, mask(ty).into()) } else { Range::between(ty, 0, 0) };
        self.narrow(func, condition, range);
        match definition(func, condition) {
            Some(InstructionData::IntCompare { cond, args: [left, right], .. }) => {
                self.assume_comparison(func, if truth { cond } else { cond.complement() }, left, right);
            }
            Some(InstructionData::Binary { opcode, args })
                if opcode == if truth { Opcode::Band } else { Opcode::Bor } =>
            {
                args.into_iter().for_each(|part| self.assume_within(func, part, truth, depth - 1));
            }
            _ => {}
        }
    }

    fn assume_comparison(&mut self, func: &Function, cond: IntCC, left: Value, right: Value) {
        let (pair, failing) = ordered_pair(cond.complement(), left, right);
        self.excluded.insert(pair, failing | self.excluded.get(&pair).unwrap_or(&0));
        if is_word(func.dfg.value_type(left)) {
            for (value, cond, other) in [(left, cond, right), (right, cond.swap_args(), left)] {
                if let Some(range) = self.range(func, other).satisfying(cond) {
                    self.narrow(func, value, range);
                }
            }
        }
    }

    /// Notes that the value lies in the range.
    pub fn narrow(&mut self, func: &Function, value: Value, range: Range) {
        self.restrict(func, value, range);
        if let Some((left, added)) = with_constant(func, value, Opcode::Iadd) {
            self.restrict(func, left, range.shifted(added.wrapping_neg()));
        }
    }

    fn restrict(&mut self, func: &Function, value: Value, range: Range) {
        let known = self.range(func, value);
        if let Some(both) = known.intersection(range).filter(|&both| both != known) {
            self.hidden.push((value, self.ranges[value].replace(both)));
        }
    }
}

fn derive_binary(opcode: Opcode, left: Range, right: Range, ty: Type) -> Option<Range> {
    use Opcode::*;
    let ((low, high), (least, most)) = (left.bounds(false), right.bounds(false));
    let count = right.single().map(|count| count & u64::from(ty.bits() - 1));
    let (low, high) = match opcode {
        Iadd => return Some(left.plus(right)),
        Isub => return Some(left.plus(right.negated())),
        Imul => (low.checked_mul(least)?, high.checked_mul(most)?),
        Ishl => (low << count?, high << count?),
        Ushr => (low >> count?, high >> count?),
        Sshr => (left.bounds(true).0 >> count?, left.bounds(true).1 >> count?),
        Band => (0, high.min(most)),
        Bor | Bxor => (0, (high.max(most) as u128 + 1).next_power_of_two() as i128 - 1),
        Udiv => (0, high / least.max(1)),
        Urem => (0, high.min((most - 1).max(0))),
        Srem if right.bounds(true).0 > 0 => (1 - most, most - 1),
        _ => return None,
    };
    Some(Range::between(ty, low, high))
}
