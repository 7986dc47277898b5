//! Arithmetic and conversions of `f80`, which no type of the host can hold.

use ir::{BinaryOp, Type};
use rustc_apfloat::ieee::{Double, Half, Single, X87DoubleExtended as Extended};
use rustc_apfloat::{Float, FloatConvert, Status};

use crate::{Reason, float, integer};

/// Any float, exactly.
pub fn widen(ty: &Type, bits: u128) -> Extended {
    match ty {
        Type::F80 => Extended::from_bits(bits),
        _ => Double::from_bits(float::widen(ty, bits).to_bits().into()).convert(&mut false).value,
    }
}

/// Rounds to nearest even, and gives the canonical NaN for any NaN.
pub fn round(ty: &Type, value: Extended) -> u128 {
    fn to<F: Float>(value: Extended) -> u128
    where
        Extended: FloatConvert<F>,
    {
        if value.is_nan() { F::NAN } else { value.convert(&mut false).value }.to_bits()
    }
    match ty {
        Type::F16 => to::<Half>(value),
        Type::F32 => to::<Single>(value),
        Type::F64 => to::<Double>(value),
        _ => to::<Extended>(value),
    }
}

pub fn binary(op: BinaryOp, a: u128, b: u128) -> u128 {
    use BinaryOp::*;
    let (a, b) = (Extended::from_bits(a), Extended::from_bits(b));
    let result = match op {
        Fadd => (a + b).value,
        Fsub => (a - b).value,
        Fmul => (a * b).value,
        Fdiv => (a / b).value,
        Frem => a.c_fmod(b).value.copy_sign(a),
        Add | Sub | Mul | Udiv | Sdiv | Urem | Srem | And | Or | Xor | Shl | Lshr | Ashr | Rotl | Rotr
        | Min | Max | Copysign => {
            unreachable!("the verifier allows no {} on f80", op.word())
        }
    };
    round(&Type::F80, result)
}

pub fn from_integer(from: &Type, bits: u128) -> u128 {
    let signed = integer::signed(from, bits);
    if from.is_signed() { Extended::from_i128(signed) } else { Extended::from_u128(bits) }.value.to_bits()
}

pub fn to_integer(bits: u128, to: &Type) -> Result<u128, Reason> {
    let value = Extended::from_bits(bits);
    let magnitude = value.abs().to_u128(128);
    let half_range = 1 << (integer::width(to) - 1);
    let (most, whole) = match (value.is_negative(), to.is_signed()) {
        (true, true) => (half_range, magnitude.value.wrapping_neg()),
        (true, false) => (0, 0),
        (false, true) => (half_range - 1, magnitude.value),
        (false, false) => (integer::wrap(to, u128::MAX), magnitude.value),
    };
    let fits = !magnitude.status.contains(Status::INVALID_OP) && magnitude.value <= most;
    if fits { Ok(integer::wrap(to, whole)) } else { Err(Reason::ConversionOutOfRange) }
}
