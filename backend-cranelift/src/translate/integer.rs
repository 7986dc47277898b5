//! Integer arithmetic, comparisons and conversions.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64, I128};
use cranelift_codegen::ir::{InstBuilder, Opcode, Value};

use ir::{BinaryOp, CastOp, CheckedOp, IntPredicate, Op, Type, UnaryOp, ValueId};
use runtime::Routine;
use runtime::trap::Cause;

use super::state::Translator;
use crate::abi::internal::scalar_type;

pub(super) fn condition(predicate: IntPredicate) -> IntCC {
    match predicate {
        IntPredicate::Eq => IntCC::Equal,
        IntPredicate::Ne => IntCC::NotEqual,
        IntPredicate::Slt => IntCC::SignedLessThan,
        IntPredicate::Sle => IntCC::SignedLessThanOrEqual,
        IntPredicate::Sgt => IntCC::SignedGreaterThan,
        IntPredicate::Sge => IntCC::SignedGreaterThanOrEqual,
        IntPredicate::Ult => IntCC::UnsignedLessThan,
        IntPredicate::Ule => IntCC::UnsignedLessThanOrEqual,
        IntPredicate::Ugt => IntCC::UnsignedGreaterThan,
        IntPredicate::Uge => IntCC::UnsignedGreaterThanOrEqual,
    }
}

/// How many bits an integer type has for values that are not negative.
pub(super) fn magnitude_bits(ty: &Type) -> u32 {
    ty.bits().unwrap_or(0) - u32::from(ty.is_signed())
}

impl Translator<'_, '_> {
    /// An integer with its top bit copied, or zeros filled, into all of its Cranelift type. Only a one-bit
    /// integer needs work.
    fn filled(&mut self, value: ValueId, signed: bool) -> Value {
        let held = self.scalar(value);
        if signed && self.type_of(value).bits() == Some(1) { self.emit.ins().ineg(held) } else { held }
    }

    /// An integer's number, as its own type reads it.
    pub(super) fn number(&mut self, value: ValueId) -> Value {
        self.filled(value, self.type_of(value).is_signed())
    }

    /// The low bits of a value, as they are held for the type.
    pub(super) fn wrap(&mut self, value: Value, to: &Type, signed: bool) -> Value {
        let resized = self.emit.resize(value, scalar_type(to), signed);
        if to.bits() == Some(1) { self.emit.ins().band_imm_u(resized, 1) } else { resized }
    }

    pub(super) fn convert_integer(&mut self, value: ValueId, to: &Type, signed: bool) -> Value {
        let filled = self.filled(value, signed);
        self.wrap(filled, to, signed)
    }

    pub(super) fn integer_unary(&mut self, op: UnaryOp, operand: ValueId) -> Value {
        let (ty, value) = (self.type_of(operand), self.scalar(operand));
        let is_bit = ty.bits() == Some(1);
        let result = match op {
            UnaryOp::Neg => self.emit.ins().ineg(value),
            UnaryOp::Not => self.emit.ins().bnot(value),
            UnaryOp::Clz | UnaryOp::Ctz if is_bit => self.emit.ins().bnot(value),
            UnaryOp::Clz => self.emit.ins().clz(value),
            UnaryOp::Ctz => self.emit.ins().ctz(value),
            UnaryOp::Popcount => self.emit.ins().popcnt(value),
            UnaryOp::Bswap if ty.bits() > Some(8) => self.emit.ins().bswap(value),
            UnaryOp::Abs if ty.is_signed() => self.emit.ins().iabs(value),
            UnaryOp::Mov | UnaryOp::Bswap | UnaryOp::Abs => value,
            UnaryOp::Sqrt | UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Chop | UnaryOp::Nearest => {
                unreachable!("the verifier allows {} only on floats", op.word())
            }
        };
        self.wrap(result, ty, false)
    }

    pub(super) fn integer_binary(&mut self, op: BinaryOp, left: ValueId, right: ValueId) -> Value {
        let (ty, a, b) = (self.type_of(left), self.scalar(left), self.scalar(right));
        let result = match op {
            BinaryOp::Add => self.emit.ins().iadd(a, b),
            BinaryOp::Sub => self.emit.ins().isub(a, b),
            BinaryOp::Mul => self.emit.ins().imul(a, b),
            BinaryOp::And => self.emit.ins().band(a, b),
            BinaryOp::Or => self.emit.ins().bor(a, b),
            BinaryOp::Xor => self.emit.ins().bxor(a, b),
            // Counts are taken modulo the width, as Cranelift takes them; modulo 1 they are 0.
            BinaryOp::Shl | BinaryOp::Lshr | BinaryOp::Ashr | BinaryOp::Rotl | BinaryOp::Rotr
                if ty.bits() == Some(1) =>
            {
                a
            }
            BinaryOp::Shl => self.shift(Opcode::Ishl, a, b),
            BinaryOp::Lshr => self.shift(Opcode::Ushr, a, b),
            BinaryOp::Ashr => self.shift(Opcode::Sshr, a, b),
            BinaryOp::Udiv | BinaryOp::Sdiv => self.divide(left, right, false),
            BinaryOp::Urem | BinaryOp::Srem => self.divide(left, right, true),
            BinaryOp::Rotl => self.shift(Opcode::Rotl, a, b),
            BinaryOp::Rotr => self.shift(Opcode::Rotr, a, b),
            BinaryOp::Min | BinaryOp::Max => {
                let less = if ty.is_signed() { IntPredicate::Slt } else { IntPredicate::Ult };
                let (is_less, (yes, no)) = (
                    self.compare_integers(less, left, right),
                    if op == BinaryOp::Min { (a, b) } else { (b, a) },
                );
                self.emit.ins().select(is_less, yes, no)
            }
            BinaryOp::Fadd
            | BinaryOp::Fsub
            | BinaryOp::Fmul
            | BinaryOp::Fdiv
            | BinaryOp::Frem
            | BinaryOp::Copysign => {
                unreachable!("the verifier allows {} only on floats", op.word())
            }
        };
        self.wrap(result, ty, false)
    }

    fn shift(&mut self, opcode: Opcode, value: Value, count: Value) -> Value {
        let ty = self.emit.type_of(value);
        let count = if ty.bits() == 128 { self.emit.resize(count, I64, false) } else { count };
        let (inst, dfg) = self.emit.ins().Binary(opcode, ty, value, count);
        dfg.first_result(inst)
    }

    fn divide(&mut self, left: ValueId, right: ValueId, is_remainder: bool) -> Value {
        let (signed, a, b) = (self.type_of(left).is_signed(), self.number(left), self.number(right));
        let (ty, divisor) =
            (self.emit.type_of(a), self.analysis.constant(right).map(|known| known.signed_bits()));
        if divisor.is_none_or(|divisor| divisor == 0) {
            let zero = self.emit.constant(ty, 0);
            let is_zero = self.emit.ins().icmp(IntCC::Equal, b, zero);
            self.trap_if(is_zero, if is_remainder { Cause::RemainderByZero } else { Cause::DivisionByZero });
        }
        if ty == I128 {
            let routine = match (signed, is_remainder) {
                (false, false) => Routine::UdivWide,
                (false, true) => Routine::UremWide,
                (true, false) => Routine::SdivWide,
                (true, true) => Routine::SremWide,
            };
            let halves = self.wide_routine(routine, a, b);
            return self.emit.ins().iconcat(halves[0], halves[1]);
        }
        // In 32 bits, no narrower quotient overflows.
        let [a, b] = [a, b].map(|value| self.emit.resize(value, if ty == I64 { I64 } else { I32 }, signed));
        match (signed, is_remainder) {
            (false, false) => self.emit.ins().udiv(a, b),
            (false, true) => self.emit.ins().urem(a, b),
            (true, true) => self.emit.ins().srem(a, b),
            (true, false) if ty.bits() < 32 || divisor.is_some_and(|divisor| divisor != -1) => {
                self.emit.ins().sdiv(a, b)
            }
            (true, false) => {
                // The processor faults on MIN / -1.
                let (is_minus_one, one) =
                    (self.emit.ins().icmp_imm_s(IntCC::Equal, b, -1), self.emit.constant(ty, 1));
                let harmless = self.emit.ins().select(is_minus_one, one, b);
                let (quotient, negated) = (self.emit.ins().sdiv(a, harmless), self.emit.ins().ineg(a));
                self.emit.ins().select(is_minus_one, negated, quotient)
            }
        }
    }

    fn wide_routine(&mut self, routine: Routine, a: Value, b: Value) -> crate::abi::internal::Parts {
        let ((a_low, a_high), (b_low, b_high)) = (self.emit.ins().isplit(a), self.emit.ins().isplit(b));
        self.emit.routine(routine, &[a_low, a_high, b_low, b_high])
    }

    /// The wrapped result, and whether the exact one is outside the type.
    pub(super) fn checked(&mut self, op: CheckedOp, left: ValueId, right: ValueId) -> (Value, Value) {
        let (ty, a, b) = (self.type_of(left), self.number(left), self.number(right));
        let (result, overflowed) = match op {
            CheckedOp::Sadd => self.emit.ins().sadd_overflow(a, b),
            CheckedOp::Uadd => self.emit.ins().uadd_overflow(a, b),
            CheckedOp::Ssub => self.emit.ins().ssub_overflow(a, b),
            CheckedOp::Usub => self.emit.ins().usub_overflow(a, b),
            _ if ty.bits() == Some(128) => {
                let routine = if ty.is_signed() { Routine::SmulOverflows } else { Routine::UmulOverflows };
                let overflowed = self.wide_routine(routine, a, b)[0];
                (self.emit.ins().imul(a, b), self.emit.resize(overflowed, I8, false))
            }
            CheckedOp::Smul => self.emit.ins().smul_overflow(a, b),
            CheckedOp::Umul => self.emit.ins().umul_overflow(a, b),
        };
        if ty.bits() != Some(1) {
            return (result, overflowed);
        }
        let wrapped = self.wrap(result, ty, false);
        let number = if ty.is_signed() { self.emit.ins().ineg(wrapped) } else { wrapped };
        (wrapped, self.emit.ins().icmp(IntCC::NotEqual, number, result))
    }

    pub(super) fn checked_int(&mut self, operand: ValueId, to: &Type) -> Value {
        let (from, value) = (self.type_of(operand), self.number(operand));
        let (ty, room) = (self.emit.type_of(value), magnitude_bits(to));
        let is_narrower = room < magnitude_bits(from);
        if is_narrower || from.is_signed() && !to.is_signed() {
            // Moving the lowest value that fits to 0 leaves one comparison.
            let lowest = if from.is_signed() && to.is_signed() { 1 << room } else { 0 };
            let highest = u128::MAX.checked_shr(128 - room.min(magnitude_bits(from))).unwrap_or(0);
            let (shift, last) = (self.emit.constant(ty, lowest), self.emit.constant(ty, highest + lowest));
            let moved = if lowest == 0 { value } else { self.emit.ins().iadd(value, shift) };
            let is_outside = self.emit.ins().icmp(IntCC::UnsignedGreaterThan, moved, last);
            self.trap_if(is_outside, Cause::ConversionOutOfRange);
        }
        self.wrap(value, to, from.is_signed())
    }

    /// A 128-bit integer's number in 64 bits, and whether those are signed, if its definition shows that it
    /// fits. Array indices of the AST take this form.
    pub(super) fn narrow(&mut self, value: ValueId) -> Option<(Value, bool)> {
        let (source, signed) = match *self.analysis.definition(value)? {
            Op::Cast(CastOp::Zext, source) => (source, false),
            Op::Cast(CastOp::Sext, source) if self.type_of(value).is_signed() => (source, true),
            Op::Cast(CastOp::CheckedInt, source) => (source, self.type_of(source).is_signed()),
            ref op => {
                return u64::try_from(op.constant()?.bits()).ok().map(|bits| (self.emit.word(bits), false));
            }
        };
        (self.type_of(source).bits() != Some(128))
            .then(|| (self.convert_integer(source, &Type::U64, signed), signed))
    }

    pub(super) fn compare_integers(
        &mut self,
        predicate: IntPredicate,
        left: ValueId,
        right: ValueId,
    ) -> Value {
        if *self.type_of(left) == Type::U128
            && let (Some((a, _)), Some((b, _))) = (self.narrow(left), self.narrow(right))
        {
            return self.emit.ins().icmp(condition(predicate), a, b);
        }
        let (a, b) = (self.number(left), self.number(right));
        self.emit.ins().icmp(condition(predicate), a, b)
    }
}
