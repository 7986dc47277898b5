//! Float arithmetic, comparisons and conversions.
//!
//! An `f16` is computed in `f64`, which has more than twice its precision, so rounding twice is harmless.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::{F32, F64, I16, I32, I64, I128};
use cranelift_codegen::ir::{AbiParam, InstBuilder, Opcode, Signature, Value};
use ir::{BinaryOp, CastOp, FloatPredicate, Op, Type, UnaryOp, ValueId};
use runtime::Routine;
use runtime::trap::Cause;

use super::integer::magnitude_bits;
use super::state::Translator;
use crate::arch::CALL_CONV;
use crate::clif::{Callee, Library, Symbol};

const HALF_SIGN: i64 = 0x8000;

fn condition(predicate: FloatPredicate) -> FloatCC {
    match predicate {
        FloatPredicate::Oeq => FloatCC::Equal,
        FloatPredicate::One => FloatCC::OrderedNotEqual,
        FloatPredicate::Olt => FloatCC::LessThan,
        FloatPredicate::Ole => FloatCC::LessThanOrEqual,
        FloatPredicate::Ogt => FloatCC::GreaterThan,
        FloatPredicate::Oge => FloatCC::GreaterThanOrEqual,
        FloatPredicate::Ord => FloatCC::Ordered,
        FloatPredicate::Uno => FloatCC::Unordered,
        FloatPredicate::Ueq => FloatCC::UnorderedOrEqual,
        FloatPredicate::Une => FloatCC::NotEqual,
        FloatPredicate::Ult => FloatCC::UnorderedOrLessThan,
        FloatPredicate::Ule => FloatCC::UnorderedOrLessThanOrEqual,
        FloatPredicate::Ugt => FloatCC::UnorderedOrGreaterThan,
        FloatPredicate::Uge => FloatCC::UnorderedOrGreaterThanOrEqual,
    }
}

impl Translator<'_, '_> {
    pub(super) fn computes_with_floats(&self, op: &Op, result: &Type) -> bool {
        let (Op::Unary(_, operand)
        | Op::Binary(_, operand, _)
        | Op::Fma(operand, ..)
        | Op::Compare(_, operand, _)
        | Op::Cast(_, operand)) = *op
        else {
            return false;
        };
        !matches!(op, Op::Cast(CastOp::Bitcast, _) | Op::Unary(UnaryOp::Mov | UnaryOp::Neg | UnaryOp::Abs, _))
            && (result.is_float() || self.type_of(operand).is_float())
    }

    /// An operand or result of a float operation, which under `fenv_access` must run as and where it stands.
    pub(super) fn pinned(&mut self, value: Value) -> Value {
        if self.function.fenv_access { self.pin(value) } else { value }
    }

    /// A float in a type that the processor, or for an `f80` the runtime, computes with.
    fn real(&mut self, value: ValueId) -> Value {
        let held = self.pinned(self.scalar(value));
        if *self.type_of(value) != Type::F16 {
            return held;
        }
        let half = self.emit.resize(held, I64, false);
        let bits = self.emit.routine(Routine::F16ToF64, &[half])[0];
        self.emit.reinterpret(bits, F64)
    }

    /// Rounds an `f32`, `f64` or `f80` to a type.
    fn round(&mut self, value: Value, to: &Type) -> Value {
        match (self.emit.type_of(value), to) {
            (F32, Type::F32) | (F64, Type::F64) | (I128, Type::F80) => value,
            (I128, _) => {
                let narrower = self.narrow_f80(value, to);
                self.round(narrower, to)
            }
            (F64, Type::F80) => {
                let bits = self.emit.reinterpret(value, I64);
                self.f80_routine(Routine::F64ToF80, &[bits])
            }
            (F64, Type::F32) => self.emit.ins().fdemote(F32, value),
            (F32, _) => {
                let exact = self.emit.ins().fpromote(F64, value);
                self.round(exact, to)
            }
            _ => {
                let bits = self.emit.reinterpret(value, I64);
                let half = self.emit.routine(Routine::F64ToF16, &[bits])[0];
                self.emit.resize(half, I16, false)
            }
        }
    }

    fn real_constant(&mut self, like: Value, number: f64) -> Value {
        if self.emit.type_of(like) == F32 {
            self.emit.ins().f32const(number as f32)
        } else {
            self.emit.ins().f64const(number)
        }
    }

    pub(super) fn float_unary(&mut self, op: UnaryOp, operand: ValueId) -> Value {
        let (ty, held) = (self.type_of(operand), self.scalar(operand));
        let opcode = match (op, ty) {
            (UnaryOp::Mov, _) => return held,
            (UnaryOp::Neg, Type::F16) => return self.emit.ins().bxor_imm_u(held, HALF_SIGN),
            (UnaryOp::Neg, Type::F80) => return self.negate_f80(held),
            (UnaryOp::Neg, _) => return self.emit.ins().fneg(held),
            (UnaryOp::Abs, Type::F16) => return self.emit.ins().band_imm_u(held, HALF_SIGN - 1),
            (UnaryOp::Abs, _) => return self.emit.ins().fabs(held),
            (UnaryOp::Sqrt, _) => Opcode::Sqrt,
            (UnaryOp::Floor, _) => Opcode::Floor,
            (UnaryOp::Ceil, _) => Opcode::Ceil,
            (UnaryOp::Chop, _) => Opcode::Trunc,
            (UnaryOp::Nearest, _) => Opcode::Nearest,
            (UnaryOp::Not | UnaryOp::Popcount | UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Bswap, _) => {
                unreachable!("the verifier allows {} only on integers", op.word())
            }
        };
        let value = self.real(operand);
        let real = self.emit.type_of(value);
        let (inst, dfg) = self.emit.ins().Unary(opcode, real, value);
        let result = dfg.first_result(inst);
        let result = self.with_canonical_nan(result);
        self.round(result, ty)
    }

    pub(super) fn float_binary(&mut self, op: BinaryOp, left: ValueId, right: ValueId) -> Value {
        use BinaryOp::*;
        let ty = self.type_of(left);
        if op == Copysign {
            return self.copy_sign(self.scalar(left), self.scalar(right));
        }
        let (a, b) = (self.real(left), self.real(right));
        let result = match (op, ty) {
            (Fadd, Type::F80) => self.f80_routine(Routine::AddF80, &[a, b]),
            (Fsub, Type::F80) => self.f80_routine(Routine::SubF80, &[a, b]),
            (Fmul, Type::F80) => self.f80_routine(Routine::MulF80, &[a, b]),
            (Fdiv, Type::F80) => self.f80_routine(Routine::DivF80, &[a, b]),
            (Frem, Type::F80) => self.f80_routine(Routine::RemF80, &[a, b]),
            (Fadd, _) => self.emit.ins().fadd(a, b),
            (Fsub, _) => self.emit.ins().fsub(a, b),
            (Fmul, _) => self.emit.ins().fmul(a, b),
            (Fdiv, _) => self.emit.ins().fdiv(a, b),
            (Frem, _) => self.float_remainder(a, b),
            (Min, _) => self.emit.ins().fmin(a, b),
            (Max, _) => self.emit.ins().fmax(a, b),
            (
                Add | Sub | Mul | Udiv | Sdiv | Urem | Srem | And | Or | Xor | Shl | Lshr | Ashr | Rotl
                | Rotr | Copysign,
                _,
            ) => {
                unreachable!("the verifier allows {} only on integers", op.word())
            }
        };
        self.round(result, ty)
    }

    fn copy_sign(&mut self, magnitude: Value, sign: Value) -> Value {
        if self.emit.type_of(magnitude) != I16 {
            return self.emit.ins().fcopysign(magnitude, sign);
        }
        let (magnitude, sign) = (
            self.emit.ins().band_imm_u(magnitude, HALF_SIGN - 1),
            self.emit.ins().band_imm_u(sign, HALF_SIGN),
        );
        self.emit.ins().bor(magnitude, sign)
    }

    /// Of `f16`s, a sum that `f64` must round lies nowhere near the middle between two results.
    pub(super) fn fused_multiply_add(&mut self, operands: [ValueId; 3]) -> Value {
        let [a, b, c] = operands.map(|operand| self.real(operand));
        let result = self.emit.ins().fma(a, b, c);
        self.round(result, self.type_of(operands[0]))
    }

    fn float_remainder(&mut self, a: Value, b: Value) -> Value {
        let ty = AbiParam::new(self.emit.type_of(a));
        let function = if ty.value_type == F32 { Library::Fmodf } else { Library::Fmod };
        let signature = || Signature { params: vec![ty; 2], returns: vec![ty], call_conv: CALL_CONV };
        let remainder = self.emit.call(Callee::Math(Symbol::Library(function)), signature, &[a, b])[0];
        self.with_canonical_nan(remainder)
    }

    /// Adding -0 changes no number, and gives a NaN that is made canonical like any sum's.
    fn with_canonical_nan(&mut self, value: Value) -> Value {
        let mut nothing = self.real_constant(value, -0.0);
        if self.function.fenv_access {
            // Rounded downward, 0 + -0 is -0.
            nothing = self.emit.ins().fcopysign(nothing, value);
        }
        self.emit.ins().fadd(value, nothing)
    }

    pub(super) fn compare_floats(
        &mut self,
        predicate: FloatPredicate,
        left: ValueId,
        right: ValueId,
    ) -> Value {
        let (a, b) = (self.real(left), self.real(right));
        match self.type_of(left) {
            Type::F80 => self.compare_f80(predicate, a, b),
            _ => self.emit.ins().fcmp(condition(predicate), a, b),
        }
    }

    pub(super) fn convert_float(&mut self, operand: ValueId, to: &Type) -> Value {
        let value = self.real(operand);
        self.round(value, to)
    }

    /// An integer that `f64` cannot hold exactly is far beyond the range of `f16`.
    pub(super) fn integer_to_float(&mut self, operand: ValueId, to: &Type) -> Value {
        let (from, value) = (self.type_of(operand), self.number(operand));
        let real = if *to == Type::F32 { F32 } else { F64 };
        let value = self.pinned(value);
        let result = if *to == Type::F80 {
            self.integer_to_f80(value, from)
        } else if from.bits() == Some(128) {
            let ((low, high), signed) =
                (self.emit.ins().isplit(value), self.emit.word(from.is_signed().into()));
            let routine = if real == F32 { Routine::WideToF32 } else { Routine::WideToF64 };
            let word = self.emit.routine(routine, &[low, high, signed])[0];
            let bits = self.emit.resize(word, real.as_int(), false);
            self.emit.reinterpret(bits, real)
        } else if *from == Type::U64 {
            self.emit.ins().fcvt_from_uint(real, value)
        } else {
            let value =
                self.emit.resize(value, if magnitude_bits(from) < 32 { I32 } else { I64 }, from.is_signed());
            self.emit.ins().fcvt_from_sint(real, value)
        };
        self.round(result, to)
    }

    pub(super) fn float_to_integer(&mut self, operand: ValueId, to: &Type) -> Value {
        let (value, room) = (self.real(operand), magnitude_bits(to));
        if *self.type_of(operand) == Type::F80 {
            return self.f80_to_integer(value, to);
        }
        let precision =
            if self.emit.type_of(value) == F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        let beyond = 2f64.powi(room as i32);
        // Where the float cannot hold the integer below the lowest, it holds no fraction there either.
        let (lower, bound) = match to.is_signed() {
            false => (FloatCC::GreaterThan, -1.0),
            true if room < precision => (FloatCC::GreaterThan, -beyond - 1.0),
            true => (FloatCC::GreaterThanOrEqual, -beyond),
        };
        for (condition, bound) in [(lower, bound), (FloatCC::LessThan, beyond)] {
            let bound = self.real_constant(value, bound);
            let is_inside = self.emit.ins().fcmp(condition, value, bound);
            self.trap_unless(is_inside, Cause::ConversionOutOfRange);
        }
        if to.bits() == Some(128) {
            let exact = self.round(value, &Type::F64);
            let bits = self.emit.reinterpret(exact, I64);
            let halves = self.emit.routine(Routine::F64ToWide, &[bits]);
            return self.emit.ins().iconcat(halves[0], halves[1]);
        }
        let word = if room == 64 {
            self.emit.ins().fcvt_to_uint(I64, value)
        } else {
            self.emit.ins().fcvt_to_sint(I64, value)
        };
        self.wrap(word, to, false)
    }
}
