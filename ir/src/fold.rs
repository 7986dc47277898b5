//! Evaluation of constant expressions.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Status};

use crate::ConstOp::*;
use crate::{ConstNode, ConstOp, ConstTree, Constant, Type};

/// Why a constant expression has no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum FoldError {
    #[error("division by zero in a constant expression")]
    DivisionByZero,
    #[error("remainder by zero in a constant expression")]
    RemainderByZero,
    #[error("type mismatch in a constant expression: {0} and {1}")]
    TypeMismatch(Type, Type),
    #[error("constant operator `{}` does not take {}", .0.word(), .1)]
    Unsupported(ConstOp, Type),
    #[error("a constant does not fit {0}")]
    OutOfRange(Type),
    #[error("a constant expression names something that is not a constant")]
    NotConstant,
    #[error("the operators of a constant expression do not match its operands in number")]
    Malformed,
}

/// Computes a tree. `lookup` gives the value of each [`ConstNode::Global`] and [`ConstNode::Value`].
///
/// Types are checked everywhere, but a zero divisor on the right of a decided logical operator is no error.
pub fn evaluate(
    tree: &ConstTree,
    mut lookup: impl FnMut(&ConstNode) -> Option<Constant>,
) -> Result<Constant, FoldError> {
    // A failed division leaves a stand-in of its type, and its error for whoever needs the value.
    let mut stack: Vec<(Constant, Option<FoldError>)> = Vec::new();
    for node in &tree.nodes {
        let entry = match *node {
            ConstNode::Literal(ref literal) => (literal.clone(), None),
            ConstNode::Global(_) | ConstNode::Value(_) => (lookup(node).ok_or(FoldError::NotConstant)?, None),
            ConstNode::Op(op) if op.is_unary() => {
                let (operand, fault) = stack.pop().ok_or(FoldError::Malformed)?;
                (unary(op, &operand)?, fault)
            }
            ConstNode::Op(op) => {
                let (right, right_fault) = stack.pop().ok_or(FoldError::Malformed)?;
                let (left, left_fault) = stack.pop().ok_or(FoldError::Malformed)?;
                let decided = matches!((op, left.bits()), (LogicalAnd, 0) | (LogicalOr, 1));
                let fault = left_fault.or(right_fault.filter(|_| !decided));
                match binary(op, &left, &right) {
                    Ok(value) => (value, fault),
                    Err(zero @ (FoldError::DivisionByZero | FoldError::RemainderByZero)) => {
                        (left, fault.or(Some(zero)))
                    }
                    Err(error) => return Err(error),
                }
            }
        };
        stack.push(entry);
    }
    match stack.pop() {
        Some((value, fault)) if stack.is_empty() => fault.map_or(Ok(value), Err),
        _ => Err(FoldError::Malformed),
    }
}

/// The type that `op` gives on operands of type `operand`; `None` if it does not take them.
pub fn result_type(op: ConstOp, operand: &Type) -> Option<Type> {
    let number = operand.is_integer() || operand.is_float();
    match op {
        Add | Sub | Mul | Div | Rem | Neg => number.then(|| operand.clone()),
        BitAnd | BitOr | BitXor | BitNot | ShiftLeft | ShiftRight => {
            operand.is_integer().then(|| operand.clone())
        }
        Eq | Ne => (number || *operand == Type::Bool).then_some(Type::Bool),
        Lt | Le | Gt | Ge => number.then_some(Type::Bool),
        LogicalAnd | LogicalOr => (*operand == Type::Bool).then_some(Type::Bool),
    }
}

/// Applies `bit_not` or `neg`.
pub fn unary(op: ConstOp, operand: &Constant) -> Result<Constant, FoldError> {
    let bits = match op {
        BitNot => !operand.bits(),
        Neg if operand.ty().is_float() => operand.bits() ^ (1 << (width(operand) - 1)),
        Neg => operand.bits().wrapping_neg(),
        Add | Sub | Mul | Div | Rem | BitAnd | BitOr | BitXor | ShiftLeft | ShiftRight | LogicalAnd
        | LogicalOr | Eq | Ne | Lt | Le | Gt | Ge => return Err(FoldError::Malformed),
    };
    typed(op, operand.ty(), || Ok(bits))
}

/// Applies an operator that takes two operands.
pub fn binary(op: ConstOp, left: &Constant, right: &Constant) -> Result<Constant, FoldError> {
    if left.ty() != right.ty() {
        return Err(FoldError::TypeMismatch(left.ty().clone(), right.ty().clone()));
    }
    typed(op, left.ty(), || match left.ty() {
        Type::F16 => float::<Half>(op, left, right),
        Type::F32 => float::<Single>(op, left, right),
        Type::F64 => float::<Double>(op, left, right),
        Type::F80 => float::<X87DoubleExtended>(op, left, right),
        _ => integer(op, left, right),
    })
}

/// Converts a number or `bool` as the casts of the IR do. An integer wraps, unless it `must_fit`.
pub fn convert(value: &Constant, to: &Type, must_fit: bool) -> Result<Constant, FoldError> {
    fn widen<F: FloatConvert<Quad>>(bits: u128) -> Quad {
        F::from_bits(bits).convert(&mut false).value
    }
    fn narrow<F: Float>(value: &Constant, real: Option<Quad>) -> u128
    where
        Quad: FloatConvert<F>,
    {
        match real {
            Some(real) if real.is_nan() => F::NAN,
            Some(real) => real.convert(&mut false).value,
            None if value.ty().is_signed() => F::from_i128(value.signed_bits()).value,
            None => F::from_u128(value.bits()).value,
        }
        .to_bits()
    }
    let out_of_range = || FoldError::OutOfRange(to.clone());
    let real = match value.ty() {
        same if same == to => return Ok(value.clone()),
        Type::F16 => Some(widen::<Half>(value.bits())),
        Type::F32 => Some(widen::<Single>(value.bits())),
        Type::F64 => Some(widen::<Double>(value.bits())),
        Type::F80 => Some(widen::<X87DoubleExtended>(value.bits())),
        _ => None,
    };
    let bits = match to {
        Type::F16 => narrow::<Half>(value, real),
        Type::F32 => narrow::<Single>(value, real),
        Type::F64 => narrow::<Double>(value, real),
        Type::F80 => narrow::<X87DoubleExtended>(value, real),
        _ => {
            let (is_negative, bits) = match real.map(|real| (real, real.abs().to_u128(128))) {
                Some((_, whole)) if whole.status.contains(Status::INVALID_OP) => return Err(out_of_range()),
                Some((real, whole)) if real.is_negative() => (whole.value != 0, whole.value.wrapping_neg()),
                Some((_, whole)) => (false, whole.value),
                None => number(value),
            };
            let result = Constant::from_bits(to.clone(), bits).ok_or_else(out_of_range)?;
            let fits = number(&result) == (is_negative, bits) || !must_fit && real.is_none();
            return if fits { Ok(result) } else { Err(out_of_range()) };
        }
    };
    Constant::from_bits(to.clone(), bits).ok_or_else(out_of_range)
}

/// Whether an integer is negative, and its bits as its type extends them.
fn number(value: &Constant) -> (bool, u128) {
    match value.ty().is_signed() {
        true => (value.signed_bits() < 0, value.signed_bits().cast_unsigned()),
        false => (false, value.bits()),
    }
}

fn typed(
    op: ConstOp,
    operand: &Type,
    bits: impl FnOnce() -> Result<u128, FoldError>,
) -> Result<Constant, FoldError> {
    let unsupported = || FoldError::Unsupported(op, operand.clone());
    let ty = result_type(op, operand).ok_or_else(unsupported)?;
    Constant::from_bits(ty, bits()?).ok_or_else(unsupported)
}

fn width(value: &Constant) -> u32 {
    value.ty().bits().unwrap_or(128)
}

fn integer(op: ConstOp, left: &Constant, right: &Constant) -> Result<u128, FoldError> {
    let signed = left.ty().is_signed();
    let (a, b) = (left.bits(), right.bits());
    let (signed_a, signed_b) = (left.signed_bits(), right.signed_bits());
    let count = b % u128::from(width(left));
    Ok(match op {
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        Div if b == 0 => return Err(FoldError::DivisionByZero),
        Rem if b == 0 => return Err(FoldError::RemainderByZero),
        Div if signed => signed_a.wrapping_div(signed_b).cast_unsigned(),
        Rem if signed => signed_a.wrapping_rem(signed_b).cast_unsigned(),
        Div => a / b,
        Rem => a % b,
        BitAnd | LogicalAnd => a & b,
        BitOr | LogicalOr => a | b,
        BitXor => a ^ b,
        ShiftLeft => a << count,
        ShiftRight if signed => (signed_a >> count).cast_unsigned(),
        ShiftRight => a >> count,
        Eq | Ne | Lt | Le | Gt | Ge => {
            compare(op, Some(if signed { signed_a.cmp(&signed_b) } else { a.cmp(&b) }))?
        }
        BitNot | Neg => return Err(FoldError::Malformed),
    })
}

fn float<F: Float>(op: ConstOp, left: &Constant, right: &Constant) -> Result<u128, FoldError> {
    let (a, b) = (F::from_bits(left.bits()), F::from_bits(right.bits()));
    let result = match op {
        Add => (a + b).value,
        Sub => (a - b).value,
        Mul => (a * b).value,
        Div => (a / b).value,
        Rem => a.c_fmod(b).value.copy_sign(a),
        Eq | Ne | Lt | Le | Gt | Ge => return compare(op, a.partial_cmp(&b)),
        BitAnd | BitOr | BitXor | ShiftLeft | ShiftRight | LogicalAnd | LogicalOr | BitNot | Neg => {
            return Err(FoldError::Malformed);
        }
    };
    Ok(if result.is_nan() { F::NAN } else { result }.to_bits())
}

fn compare(op: ConstOp, order: Option<Ordering>) -> Result<u128, FoldError> {
    let holds = match op {
        Eq => order.is_some_and(Ordering::is_eq),
        Ne => order.is_none_or(Ordering::is_ne),
        Lt => order.is_some_and(Ordering::is_lt),
        Le => order.is_some_and(Ordering::is_le),
        Gt => order.is_some_and(Ordering::is_gt),
        Ge => order.is_some_and(Ordering::is_ge),
        Add | Sub | Mul | Div | Rem | BitAnd | BitOr | BitXor | ShiftLeft | ShiftRight | LogicalAnd
        | LogicalOr | BitNot | Neg => return Err(FoldError::Malformed),
    };
    Ok(holds.into())
}
