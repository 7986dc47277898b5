//! Writes the body of a vector loop. It uses only what every processor with 128-bit vectors does in a few instructions.

use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::{F32, I8, I16, I32, I64};
use cranelift_codegen::ir::{
    Block, Function, InstBuilder, InstructionData, MemFlagsData, Opcode, Type, Value,
};
use rustc_hash::FxHashMap;

use super::plan::{Carried, Plan, Stream, write_binary};
use crate::clif::analysis::inspect::{Values, constant, definition, is_word};
use crate::clif::analysis::{Affine, Induction};
use crate::clif::edit::at_end;

/// The vectors that together hold one value of each turn, lowest address first.
type Parts = Values;

struct Lanes<'a, 'b> {
    func: &'a mut Function,
    induction: &'a mut Induction<'b>,
    plan: &'a Plan,
    block: Block,
    /// The first turn of this vector turn; negated if addresses fall.
    turn: Value,
    /// The low bits of a value, as lanes of a type.
    known: FxHashMap<(Value, Type), Parts>,
    /// What each further parameter of the block starts as, and becomes.
    carried: Vec<(Value, Value)>,
}

fn vector_of(lane: Type) -> Type {
    lane.by(16 / lane.bytes()).expect("lanes are at most 8 bytes wide")
}

/// Fills `block` with what several turns of `header` do; `None` if some of that has no vector form. Gives what
/// its parameters start as, and become: the turn, then the reductions, then others.
pub fn write(
    func: &mut Function,
    induction: &mut Induction,
    plan: &Plan,
    header: Block,
    block: Block,
) -> Option<(Values, Values)> {
    let turn = func.dfg.append_block_param(block, I64);
    let mut lanes =
        Lanes { func, induction, plan, block, turn, known: FxHashMap::default(), carried: Vec::new() };
    lanes.write_turn(header)?;
    let (zero, width) = (lanes.induction.folder(lanes.func).constant(I64, 0), i64::from(plan.width));
    let next = lanes.cursor().ins().iadd_imm_s(turn, if plan.descends { -width } else { width });
    Some([(zero, next)].into_iter().chain(lanes.carried).unzip())
}

impl Lanes<'_, '_> {
    fn cursor(&mut self) -> FuncCursor<'_> {
        at_end(self.func, self.block)
    }

    /// Adds a parameter, which keeps its value until it is told otherwise.
    fn carry(&mut self, initial: Value) -> Value {
        let ty = self.func.dfg.value_type(initial);
        let parameter = self.func.dfg.append_block_param(self.block, ty);
        self.carried.push((initial, parameter));
        parameter
    }

    fn write_turn(&mut self, header: Block) -> Option<()> {
        let (plan, parameters) = (self.plan, Values::from(self.func.dfg.block_params(header)));
        let mut reductions = Vec::new();
        for (carried, parameter) in plan.carried.iter().zip(parameters) {
            if let Carried::Reduction(reduction, term) = *carried {
                let ty = self.func.dfg.value_type(parameter);
                let mut folder = self.induction.folder(self.func);
                let identity = folder.constant(ty, reduction.identity(ty));
                let initial = folder.unary(Opcode::Splat, vector_of(ty), identity);
                reductions.push((reduction, term, ty, self.carry(initial)));
            }
        }
        plan.streams.iter().try_for_each(|stream| self.access(stream))?;
        for (position, (reduction, term, ty, so_far)) in reductions.into_iter().enumerate() {
            let parts = self.lanes(term, ty)?;
            let mut cursor = self.cursor();
            let all = parts
                .into_iter()
                .reduce(|left, right| write_binary(&mut cursor, reduction.0, left, right))?;
            self.carried[position].1 = write_binary(&mut cursor, reduction.0, so_far, all);
        }
        Some(())
    }

    /// How many vectors hold a lane of this type for each turn.
    fn parts(&self, ty: Type) -> Option<u32> {
        Some(self.plan.width * ty.bytes() / 16).filter(|&parts| parts > 0 && ty.bytes() <= 8)
    }

    fn access(&mut self, stream: &Stream) -> Option<()> {
        let (ty, flags) = (stream.ty, MemFlagsData::new().with_notrap());
        let stored = match self.func.dfg.insts[stream.inst] {
            InstructionData::Store { args: [value, _], .. } => Some(self.lanes(value, ty)?),
            _ => None,
        };
        let (turn, parts) = (self.turn, self.parts(ty)?);
        let first = if self.plan.descends { (1 - self.plan.width as i32) * ty.bytes() as i32 } else { 0 };
        let offsets = (0..parts as i32).map(|part| first + 16 * part);
        let mut cursor = self.cursor();
        let distance = cursor.ins().imul_imm_u(turn, i64::from(ty.bytes()));
        let address = cursor.ins().iadd(stream.base, distance);
        if let Some(stored) = stored {
            for (part, offset) in stored.into_iter().zip(offsets) {
                cursor.ins().store(flags, part, address, offset);
            }
            return Some(());
        }
        let loaded = if stream.moves {
            offsets.map(|offset| cursor.ins().load(vector_of(ty), flags, address, offset)).collect()
        } else {
            let scalar = cursor.ins().load(ty, flags, stream.base, 0);
            Parts::from_elem(cursor.ins().splat(vector_of(ty), scalar), parts as usize)
        };
        self.known.insert((self.func.dfg.first_result(stream.inst), ty), loaded);
        Some(())
    }

    /// The value in each turn, cut to `ty`. The recursion is as deep as the loop is long, which is bounded.
    fn lanes(&mut self, value: Value, ty: Type) -> Option<Parts> {
        if let Some(known) = self.known.get(&(value, ty)) {
            return Some(known.clone());
        }
        let count = self.parts(ty)? as usize;
        let parts = if self.induction.hoist(self.func, value) {
            let mut folder = self.induction.folder(self.func);
            let scalar = folder.resize(value, ty, false);
            Parts::from_elem(folder.unary(Opcode::Splat, vector_of(ty), scalar), count)
        } else if let Some(affine) = self.induction.affine(self.func, value) {
            self.counter(affine, ty, count)
        } else {
            let (data, own) = (definition(self.func, value)?, self.func.dfg.value_type(value));
            self.compute(data, own, ty).or_else(|| {
                let wide = (matches!(own, I16 | I32) && own.bits() > ty.bits())
                    .then(|| self.lanes(value, own))??;
                Some(self.narrow(wide, ty))
            })?
        };
        self.known.insert((value, ty), parts.clone());
        Some(parts)
    }

    fn counter(&mut self, affine: Affine, ty: Type, count: usize) -> Parts {
        let (width, vector) = (u64::from(self.plan.width), vector_of(ty));
        let mut folder = self.induction.folder(self.func);
        let [base, step] = [affine.base, affine.step].map(|value| folder.resize(value, ty, false));
        let mut first = folder.unary(Opcode::Splat, vector, base);
        let turn_of = |lane: u64| if self.plan.descends { width.wrapping_sub(lane + 1) } else { lane };
        for lane in 0..vector.lane_count() {
            let distance = folder.binary_with(Opcode::Imul, step, turn_of(lane.into()));
            let value = folder.binary(Opcode::Iadd, base, distance);
            first = folder.cursor().ins().insertlane(first, value, lane as u8);
        }
        let to_next_part = turn_of(vector.lane_count().into()).wrapping_sub(turn_of(0));
        let [to_next_part, to_next_turn] = [to_next_part, width].map(|turns| {
            let distance = folder.binary_with(Opcode::Imul, step, turns);
            folder.unary(Opcode::Splat, vector, distance)
        });
        let (position, mut parts) = (self.carried.len(), Parts::from_elem(self.carry(first), count));
        let mut cursor = self.cursor();
        (1..count).for_each(|part| parts[part] = cursor.ins().iadd(parts[part - 1], to_next_part));
        self.carried[position].1 = cursor.ins().iadd(parts[0], to_next_turn);
        parts
    }

    fn compute(&mut self, data: InstructionData, own: Type, ty: Type) -> Option<Parts> {
        use Opcode::*;
        match data {
            InstructionData::Binary { opcode, args: [left, right] } => match opcode {
                // The low bits of these results depend on the low bits of their operands alone.
                Iadd | Isub | Band | Bor | Bxor | Fadd | Fsub | Fmul | Fdiv => {
                    self.binary(opcode, left, right, ty)
                }
                Imul if matches!(ty, I16 | I32) => self.binary(opcode, left, right, ty),
                Ishl | Ushr | Sshr => {
                    let count = constant(self.func, right).filter(|&count| count < ty.bits().into())?;
                    let exists = ty != I8 && (opcode == Ishl || own == ty) && (opcode, ty) != (Sshr, I64);
                    let (parts, count) =
                        (self.lanes(left, ty)?, self.cursor().ins().iconst(I32, count as i64));
                    exists.then(|| {
                        parts
                            .into_iter()
                            .map(|part| write_binary(&mut self.cursor(), opcode, part, count))
                            .collect()
                    })
                }
                _ => None,
            },
            InstructionData::Unary { opcode, arg } => match (opcode, self.func.dfg.value_type(arg)) {
                (Ineg | Bnot | Fneg | Fabs | Sqrt, _) => self.unary(opcode, arg, ty, ty),
                (Iabs, I32) if ty == I32 => self.unary(opcode, arg, ty, ty),
                (FcvtFromSint, I32) if ty == F32 => self.unary(opcode, arg, I32, ty),
                (Uextend | Sextend | Ireduce, from) if is_word(from) && from.bits() >= ty.bits() => {
                    self.lanes(arg, ty)
                }
                (Uextend, I8) if let Some(mask) = self.mask(arg, ty) => {
                    Some(mask.into_iter().map(|part| self.cursor().ins().ineg(part)).collect())
                }
                (Uextend | Sextend, from) if is_word(from) => {
                    let narrow = self.lanes(arg, from)?;
                    Some(self.widen(narrow, ty, opcode == Sextend))
                }
                _ => None,
            },
            InstructionData::Ternary { opcode: Select, args: [condition, yes, no] } => {
                let (mask, yes, no) = (self.mask(condition, ty)?, self.lanes(yes, ty)?, self.lanes(no, ty)?);
                let (mut cursor, vector, flags) = (self.cursor(), vector_of(ty), MemFlagsData::new());
                let choose = |(mask, (yes, no))| {
                    let mask = if ty.is_float() { cursor.ins().bitcast(vector, flags, mask) } else { mask };
                    cursor.ins().bitselect(mask, yes, no)
                };
                Some(mask.into_iter().zip(yes.into_iter().zip(no)).map(choose).collect())
            }
            _ => None,
        }
    }

    fn binary(&mut self, opcode: Opcode, left: Value, right: Value, ty: Type) -> Option<Parts> {
        let pairs = self.lanes(left, ty)?.into_iter().zip(self.lanes(right, ty)?);
        Some(pairs.map(|(left, right)| write_binary(&mut self.cursor(), opcode, left, right)).collect())
    }

    fn unary(&mut self, opcode: Opcode, operand: Value, from: Type, to: Type) -> Option<Parts> {
        let parts = self.lanes(operand, from)?;
        let convert = |part| {
            let inst = self.cursor().ins().Unary(opcode, vector_of(to), part).0;
            self.func.dfg.first_result(inst)
        };
        Some(parts.into_iter().map(convert).collect())
    }

    fn widen(&mut self, mut parts: Parts, ty: Type, signed: bool) -> Parts {
        let mut cursor = self.cursor();
        while cursor.func.dfg.value_type(parts[0]).lane_bits() < ty.bits() {
            let halves = |part| match signed {
                true => [cursor.ins().swiden_low(part), cursor.ins().swiden_high(part)],
                false => [cursor.ins().uwiden_low(part), cursor.ins().uwiden_high(part)],
            };
            parts = parts.into_iter().flat_map(halves).collect();
        }
        parts
    }

    /// Cuts lanes to `ty`. The instructions saturate, so the lanes are first brought within its range.
    fn narrow(&mut self, mut parts: Parts, ty: Type) -> Parts {
        let mut cursor = self.cursor();
        let excess = cursor.func.dfg.value_type(parts[0]).lane_bits() - ty.bits();
        let count = cursor.ins().iconst(I32, i64::from(excess));
        for part in &mut parts {
            let raised = cursor.ins().ishl(*part, count);
            *part = cursor.ins().sshr(raised, count);
        }
        while cursor.func.dfg.value_type(parts[0]).lane_bits() > ty.bits() {
            parts = parts.chunks(2).map(|pair| cursor.ins().snarrow(pair[0], pair[1])).collect();
        }
        parts
    }

    /// Integer lanes as wide as `ty`, with all bits set where the condition holds.
    fn mask(&mut self, condition: Value, ty: Type) -> Option<Parts> {
        let data = definition(self.func, condition)?;
        let (InstructionData::IntCompare { args, .. } | InstructionData::FloatCompare { args, .. }) = data
        else {
            return None;
        };
        let compared =
            Some(self.func.dfg.value_type(args[0])).filter(|&it| it != I64 && it.bits() <= ty.bits())?;
        let pairs = self.lanes(args[0], compared)?.into_iter().zip(self.lanes(args[1], compared)?);
        let mut cursor = self.cursor();
        let compare = |(left, right)| match (data.cond_code(), data.fp_cond_code()) {
            (Some(cond), _) => Some(cursor.ins().icmp(cond, left, right)),
            (_, None | Some(FloatCC::OrderedNotEqual | FloatCC::UnorderedOrEqual)) => None,
            (_, Some(cond)) => Some(cursor.ins().fcmp(cond, left, right)),
        };
        let mask = pairs.map(compare).collect::<Option<Parts>>()?;
        Some(self.widen(mask, ty, true))
    }
}
