//! Integer arithmetic. A number is its bit pattern, zero-extended to 128 bits.

use std::cmp::Ordering;

use ir::{BinaryOp, CheckedOp, IntPredicate, Type, UnaryOp};

use crate::Reason;

pub fn width(ty: &Type) -> u32 {
    ty.bits().expect("the verifier allows only a number here")
}

/// The low bits that `ty` holds.
pub fn wrap(ty: &Type, bits: u128) -> u128 {
    bits & (u128::MAX >> (128 - width(ty)))
}

/// The bits read in two's complement, whatever the signedness of `ty`.
pub fn signed(ty: &Type, bits: u128) -> i128 {
    let unused = 128 - width(ty);
    ((bits << unused) as i128) >> unused
}

/// The bits extended to 128 as the signedness of `ty` says.
pub fn extend(ty: &Type, bits: u128) -> u128 {
    if ty.is_signed() { signed(ty, bits) as u128 } else { bits }
}

pub fn unary(op: UnaryOp, ty: &Type, a: u128) -> u128 {
    use UnaryOp::*;
    let unused = 128 - width(ty);
    let exact = match op {
        Mov => a,
        Not => !a,
        Neg => a.wrapping_neg(),
        Abs if ty.is_signed() => signed(ty, a).unsigned_abs(),
        Abs => a,
        Popcount => a.count_ones().into(),
        Clz => (a.leading_zeros() - unused).into(),
        Ctz => a.trailing_zeros().min(width(ty)).into(),
        Bswap => a.swap_bytes() >> (unused / 8 * 8),
        Sqrt | Floor | Ceil | Chop | Nearest => {
            unreachable!("the verifier allows {} only on floats", op.word())
        }
    };
    wrap(ty, exact)
}

fn rotate_left(ty: &Type, bits: u128, count: u32) -> u128 {
    bits << count | bits.checked_shr(width(ty) - count).unwrap_or(0)
}

pub fn binary(op: BinaryOp, ty: &Type, a: u128, b: u128) -> Result<u128, Reason> {
    use BinaryOp::*;
    let count = || b as u32 % width(ty);
    let exact = match op {
        Udiv | Sdiv if b == 0 => return Err(Reason::DivisionByZero),
        Urem | Srem if b == 0 => return Err(Reason::RemainderByZero),
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        Udiv => a / b,
        Urem => a % b,
        Sdiv => signed(ty, a).wrapping_div(signed(ty, b)) as u128,
        Srem => signed(ty, a).wrapping_rem(signed(ty, b)) as u128,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << count(),
        Lshr => a >> count(),
        Ashr => (signed(ty, a) >> count()) as u128,
        Rotl => rotate_left(ty, a, count()),
        Rotr => rotate_left(ty, a, (width(ty) - count()) % width(ty)),
        Min => {
            if order(ty, a, b).is_le() {
                a
            } else {
                b
            }
        }
        Max => {
            if order(ty, a, b).is_ge() {
                a
            } else {
                b
            }
        }
        Fadd | Fsub | Fmul | Fdiv | Frem | Copysign => {
            unreachable!("the verifier allows {} only on floats", op.word())
        }
    };
    Ok(wrap(ty, exact))
}

/// The wrapped result, and whether it differs from the exact one.
pub fn checked(op: CheckedOp, ty: &Type, a: u128, b: u128) -> (u128, bool) {
    let as_bits = |(value, overflowed): (i128, bool)| (value as u128, overflowed);
    let (wide, overflowed) = match op {
        CheckedOp::Sadd => as_bits(signed(ty, a).overflowing_add(signed(ty, b))),
        CheckedOp::Ssub => as_bits(signed(ty, a).overflowing_sub(signed(ty, b))),
        CheckedOp::Smul => as_bits(signed(ty, a).overflowing_mul(signed(ty, b))),
        CheckedOp::Uadd => a.overflowing_add(b),
        CheckedOp::Usub => a.overflowing_sub(b),
        CheckedOp::Umul => a.overflowing_mul(b),
    };
    let wrapped = wrap(ty, wide);
    (wrapped, overflowed || extend(ty, wrapped) != wide)
}

/// The same number in another type.
pub fn convert(from: &Type, bits: u128, to: &Type) -> Result<u128, Reason> {
    let is_negative = |ty: &Type, bits| ty.is_signed() && signed(ty, bits) < 0;
    let result = wrap(to, extend(from, bits));
    let same = extend(to, result) == extend(from, bits) && is_negative(to, result) == is_negative(from, bits);
    if same { Ok(result) } else { Err(Reason::ConversionOutOfRange) }
}

pub fn order(ty: &Type, a: u128, b: u128) -> Ordering {
    if ty.is_signed() { signed(ty, a).cmp(&signed(ty, b)) } else { a.cmp(&b) }
}

/// Whether operands in that order satisfy the predicate.
pub fn holds(predicate: IntPredicate, order: Ordering) -> bool {
    use IntPredicate::*;
    match predicate {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Slt | Ult => order.is_lt(),
        Sle | Ule => order.is_le(),
        Sgt | Ugt => order.is_gt(),
        Sge | Uge => order.is_ge(),
    }
}
