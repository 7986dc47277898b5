//! Evaluation of constant expressions.

use std::cmp::Ordering;

use rustc_apfloat::Float;
use rustc_apfloat::ieee::{Double, Half, Single};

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
                let decided = matches!((op, left.bits()), (ConstOp::LogicalAnd, 0) | (ConstOp::LogicalOr, 1));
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
    use ConstOp::*;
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
        ConstOp::BitNot => !operand.bits(),
        ConstOp::Neg if operand.ty().is_float() => operand.bits() ^ sign_bit(operand),
        ConstOp::Neg => operand.bits().wrapping_neg(),
        _ => return Err(FoldError::Malformed),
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
        _ => integer(op, left, right),
    })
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

fn sign_bit(value: &Constant) -> u128 {
    1 << (width(value) - 1)
}

fn integer(op: ConstOp, left: &Constant, right: &Constant) -> Result<u128, FoldError> {
    let signed = left.ty().is_signed();
    let (a, b) = (left.bits(), right.bits());
    let (signed_a, signed_b) = (left.signed_bits(), right.signed_bits());
    let count = b % u128::from(width(left));
    Ok(match op {
        ConstOp::Add => a.wrapping_add(b),
        ConstOp::Sub => a.wrapping_sub(b),
        ConstOp::Mul => a.wrapping_mul(b),
        ConstOp::Div if b == 0 => return Err(FoldError::DivisionByZero),
        ConstOp::Rem if b == 0 => return Err(FoldError::RemainderByZero),
        ConstOp::Div if signed => signed_a.wrapping_div(signed_b).cast_unsigned(),
        ConstOp::Rem if signed => signed_a.wrapping_rem(signed_b).cast_unsigned(),
        ConstOp::Div => a / b,
        ConstOp::Rem => a % b,
        ConstOp::BitAnd | ConstOp::LogicalAnd => a & b,
        ConstOp::BitOr | ConstOp::LogicalOr => a | b,
        ConstOp::BitXor => a ^ b,
        ConstOp::ShiftLeft => a << count,
        ConstOp::ShiftRight if signed => (signed_a >> count).cast_unsigned(),
        ConstOp::ShiftRight => a >> count,
        _ => return compare(op, Some(if signed { signed_a.cmp(&signed_b) } else { a.cmp(&b) })),
    })
}

fn float<F: Float>(op: ConstOp, left: &Constant, right: &Constant) -> Result<u128, FoldError> {
    let (a, b) = (F::from_bits(left.bits()), F::from_bits(right.bits()));
    let result = match op {
        ConstOp::Add => (a + b).value,
        ConstOp::Sub => (a - b).value,
        ConstOp::Mul => (a * b).value,
        ConstOp::Div => (a / b).value,
        ConstOp::Rem => a.c_fmod(b).value.copy_sign(a),
        _ => return compare(op, a.partial_cmp(&b)),
    };
    Ok(if result.is_nan() { F::NAN } else { result }.to_bits())
}

fn compare(op: ConstOp, order: Option<Ordering>) -> Result<u128, FoldError> {
    let holds = match op {
        ConstOp::Eq => order.is_some_and(Ordering::is_eq),
        ConstOp::Ne => order.is_none_or(Ordering::is_ne),
        ConstOp::Lt => order.is_some_and(Ordering::is_lt),
        ConstOp::Le => order.is_some_and(Ordering::is_le),
        ConstOp::Gt => order.is_some_and(Ordering::is_gt),
        ConstOp::Ge => order.is_some_and(Ordering::is_ge),
        _ => return Err(FoldError::Malformed),
    };
    Ok(holds.into())
}
