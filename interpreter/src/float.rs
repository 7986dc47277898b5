//! Float arithmetic on bit patterns.
//!
//! All but `f80` is computed in `f64`, which holds each `f16` and `f32` exactly. It has more than twice their
//! precision, so rounding a sum, product or quotient to `f64` and then to their width equals rounding once.

use std::cmp::Ordering::{Equal, Greater, Less};

use ir::{BinaryOp, FloatPredicate, Type, UnaryOp};
use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use crate::{Reason, extended, integer};

pub fn widen(ty: &Type, bits: u128) -> f64 {
    match ty {
        Type::F16 => {
            let wide: Double = Half::from_bits(bits).convert(&mut false).value;
            f64::from_bits(wide.to_bits() as u64)
        }
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits as u64),
    }
}

/// Rounds to nearest even, and gives the canonical NaN for any NaN.
fn round(ty: &Type, value: f64) -> u128 {
    match ty {
        Type::F16 if value.is_nan() => 0x7e00,
        Type::F32 if value.is_nan() => 0x7fc0_0000,
        _ if value.is_nan() => 0x7ff8_0000_0000_0000,
        Type::F16 => {
            let narrow: Half = Double::from_bits(value.to_bits().into()).convert(&mut false).value;
            narrow.to_bits()
        }
        Type::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits().into(),
    }
}

pub fn convert(from: &Type, bits: u128, to: &Type) -> u128 {
    if [from, to].contains(&&Type::F80) {
        return extended::round(to, extended::widen(from, bits));
    }
    round(to, widen(from, bits))
}

fn sign(ty: &Type) -> u128 {
    1 << (integer::width(ty) - 1)
}

pub fn unary(op: UnaryOp, ty: &Type, bits: u128) -> u128 {
    use UnaryOp::*;
    let compute: fn(f64) -> f64 = match op {
        Mov => return bits,
        Neg => return bits ^ sign(ty),
        Abs => return bits & !sign(ty),
        Sqrt => f64::sqrt,
        Floor => f64::floor,
        Ceil => f64::ceil,
        Chop => f64::trunc,
        Nearest => f64::round_ties_even,
        Not | Popcount | Clz | Ctz | Bswap => {
            unreachable!("the verifier allows {} only on integers", op.word())
        }
    };
    round(ty, compute(widen(ty, bits)))
}

pub fn fma(ty: &Type, operands: [u128; 3]) -> u128 {
    fn in_format<F: Float>(operands: [u128; 3]) -> u128 {
        let [a, b, c] = operands.map(F::from_bits);
        a.mul_add(b, c).value.to_bits()
    }
    let bits = match ty {
        Type::F16 => in_format::<Half>(operands),
        Type::F32 => in_format::<Single>(operands),
        _ => in_format::<Double>(operands),
    };
    round(ty, widen(ty, bits))
}

pub fn binary(op: BinaryOp, ty: &Type, a: u128, b: u128) -> u128 {
    use BinaryOp::*;
    if *ty == Type::F80 {
        return extended::binary(op, a, b);
    } else if op == Copysign {
        return a & !sign(ty) | b & sign(ty);
    }
    let (a, b) = (widen(ty, a), widen(ty, b));
    let result = match op {
        Fadd => a + b,
        Fsub => a - b,
        Fmul => a * b,
        Fdiv => a / b,
        Frem => a % b,
        Min | Max if a.is_nan() || b.is_nan() => f64::NAN,
        Min => std::cmp::min_by(a, b, f64::total_cmp),
        Max => std::cmp::max_by(a, b, f64::total_cmp),
        Copysign => unreachable!("it keeps every bit, and so was done above"),
        Add | Sub | Mul | Udiv | Sdiv | Urem | Srem | And | Or | Xor | Shl | Lshr | Ashr | Rotl | Rotr => {
            unreachable!("the verifier allows {} only on integers", op.word())
        }
    };
    round(ty, result)
}

pub fn holds(predicate: FloatPredicate, ty: &Type, a: u128, b: u128) -> bool {
    use FloatPredicate::*;
    let order = match ty {
        Type::F80 => extended::widen(ty, a).partial_cmp(&extended::widen(ty, b)),
        _ => widen(ty, a).partial_cmp(&widen(ty, b)),
    };
    match order {
        Some(Less) => matches!(predicate, One | Olt | Ole | Ord | Une | Ult | Ule),
        Some(Equal) => matches!(predicate, Oeq | Ole | Oge | Ord | Ueq | Ule | Uge),
        Some(Greater) => matches!(predicate, One | Ogt | Oge | Ord | Une | Ugt | Uge),
        None => matches!(predicate, Uno | Ueq | Une | Ult | Ule | Ugt | Uge),
    }
}

pub fn from_integer(from: &Type, bits: u128, to: &Type) -> u128 {
    // `f32` must round directly. An integer that `f64` rounds is infinite as an `f16` anyway.
    let value = match (to, from.is_signed()) {
        (Type::F80, _) => return extended::from_integer(from, bits),
        (Type::F32, true) => (integer::signed(from, bits) as f32).into(),
        (Type::F32, false) => (bits as f32).into(),
        (_, true) => integer::signed(from, bits) as f64,
        (_, false) => bits as f64,
    };
    round(to, value)
}

pub fn to_integer(from: &Type, bits: u128, to: &Type) -> Result<u128, Reason> {
    if *from == Type::F80 {
        return extended::to_integer(bits, to);
    }
    let whole = widen(from, bits).trunc();
    let half_range = (1u128 << (integer::width(to) - 1)) as f64;
    match to.is_signed() {
        true if -half_range <= whole && whole < half_range => Ok(integer::wrap(to, whole as i128 as u128)),
        false if 0.0 <= whole && whole < 2.0 * half_range => Ok(whole as u128),
        _ => Err(Reason::ConversionOutOfRange),
    }
}
