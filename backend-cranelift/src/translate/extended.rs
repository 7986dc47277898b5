//! `f80`, which is held as an integer and computed by the runtime.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, F64, I32, I64, I128};
use cranelift_codegen::ir::{InstBuilder, Value};
use ir::{FloatPredicate, Type};
use runtime::Routine;
use runtime::relation::{EQUAL, GREATER, LESS, UNORDERED};
use runtime::trap::Cause;

use super::integer::magnitude_bits;
use super::memory::Manner;
use super::state::Translator;
use crate::abi::internal::{self, Parts};
use crate::clif::{OnUnset, Pointer};

/// The bits of the significand that an `f64` lacks.
const EXTRA_BITS: i64 = 0x7ff;

fn relations(predicate: FloatPredicate) -> u64 {
    match predicate {
        FloatPredicate::Oeq => EQUAL,
        FloatPredicate::One => LESS | GREATER,
        FloatPredicate::Olt => LESS,
        FloatPredicate::Ole => LESS | EQUAL,
        FloatPredicate::Ogt => GREATER,
        FloatPredicate::Oge => GREATER | EQUAL,
        FloatPredicate::Ord => LESS | EQUAL | GREATER,
        FloatPredicate::Uno => UNORDERED,
        FloatPredicate::Ueq => UNORDERED | EQUAL,
        FloatPredicate::Une => UNORDERED | LESS | GREATER,
        FloatPredicate::Ult => UNORDERED | LESS,
        FloatPredicate::Ule => UNORDERED | LESS | EQUAL,
        FloatPredicate::Ugt => UNORDERED | GREATER,
        FloatPredicate::Uge => UNORDERED | GREATER | EQUAL,
    }
}

impl Translator<'_, '_> {
    /// Calls a routine whose operands and result may each take two words.
    pub(super) fn f80_routine(&mut self, routine: Routine, operands: &[Value]) -> Value {
        let mut words = Vec::new();
        operands.iter().for_each(|&operand| internal::flatten(&mut self.emit, &[operand], &mut words));
        let results = self.emit.routine(routine, &words);
        if let [low, high] = results[..] { self.emit.ins().iconcat(low, high) } else { results[0] }
    }

    /// Loads the significand, and then the sign and exponent. The padding is not looked at.
    pub(super) fn load_f80(&mut self, from: Pointer, align: u32, on_unset: OnUnset, manner: Manner) -> Parts {
        let mut parts = self.load_scalar(&Type::U64, from, align, on_unset, manner);
        let after = self.emit.moved(from, 8);
        let top = self.load_scalar(&Type::U16, after, 1, on_unset, manner);
        let high = self.emit.resize(top[0], I64, false);
        parts[0] = self.emit.ins().iconcat(parts[0], high);
        parts.extend_from_slice(&top[1..]);
        parts
    }

    pub(super) fn negate_f80(&mut self, value: Value) -> Value {
        let (low, high) = self.emit.ins().isplit(value);
        let high = self.emit.ins().bxor_imm_u(high, 0x8000);
        self.emit.ins().iconcat(low, high)
    }

    pub(super) fn f80_from_bits(&mut self, bits: Value) -> Value {
        let (low, high) = self.emit.ins().isplit(bits);
        let high = self.emit.ins().band_imm_u(high, 0xffff);
        self.emit.ins().iconcat(low, high)
    }

    pub(super) fn compare_f80(&mut self, predicate: FloatPredicate, a: Value, b: Value) -> Value {
        let relation = self.f80_routine(Routine::CompareF80, &[a, b]);
        let matching = self.emit.ins().band_imm_u(relation, relations(predicate) as i64);
        self.emit.ins().icmp_imm_u(IntCC::NotEqual, matching, 0)
    }

    /// Gives an `f32` or an `f64`. For an `f16` it rounds to odd, so that rounding again is harmless.
    pub(super) fn narrow_f80(&mut self, mut value: Value, to: &Type) -> Value {
        if *to == Type::F32 {
            let word = self.f80_routine(Routine::F80ToF32, &[value]);
            let bits = self.emit.resize(word, I32, false);
            return self.emit.reinterpret(bits, F32);
        } else if *to == Type::F16 {
            let (low, high) = self.emit.ins().isplit(value);
            let extra = self.emit.ins().band_imm_u(low, EXTRA_BITS);
            let carry = self.emit.offset(extra, EXTRA_BITS);
            let sticky = self.emit.ins().bor(low, carry);
            let low = self.emit.ins().band_imm_s(sticky, !EXTRA_BITS);
            value = self.emit.ins().iconcat(low, high);
        }
        let bits = self.f80_routine(Routine::F80ToF64, &[value]);
        self.emit.reinterpret(bits, F64)
    }

    pub(super) fn integer_to_f80(&mut self, value: Value, from: &Type) -> Value {
        let operands =
            [self.emit.resize(value, I128, from.is_signed()), self.emit.word(from.is_signed().into())];
        self.f80_routine(Routine::WideToF80, &operands)
    }

    pub(super) fn f80_to_integer(&mut self, value: Value, to: &Type) -> Value {
        let (room, signed) =
            (self.emit.word(magnitude_bits(to).into()), self.emit.word(to.is_signed().into()));
        let fits = self.f80_routine(Routine::F80Fits, &[value, room, signed]);
        let fits = self.emit.ins().icmp_imm_u(IntCC::NotEqual, fits, 0);
        self.trap_unless(fits, Cause::ConversionOutOfRange);
        let wide = self.f80_routine(Routine::F80ToWide, &[value]);
        self.wrap(wide, to, false)
    }
}
