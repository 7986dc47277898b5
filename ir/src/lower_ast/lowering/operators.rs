//! Which instruction each operator and cast becomes. The operands' types are known to be allowed.

use std::cmp::Ordering;

use crate::lower_ast::ast::{BinaryOperator, CastKind, Comparison};
use crate::{BinaryOp, CastOp, ConstOp, IntPredicate, Predicate, SimpleFloatPredicate, Type};

macro_rules! same_names {
    ($($from:ident: $($variant:ident)*;)*) => {$(
        impl From<$from> for ConstOp {
            fn from(op: $from) -> Self {
                match op {
                    $($from::$variant => ConstOp::$variant,)*
                }
            }
        }
    )*};
}

same_names! {
    BinaryOperator: Add Sub Mul BitAnd BitOr BitXor Div Rem ShiftLeft ShiftRight LogicalAnd LogicalOr;
    Comparison: Eq Ne Lt Le Gt Ge;
}

/// `None` for the logical operators, which become branches.
pub(super) fn arithmetic(op: BinaryOperator) -> Option<ByType<BinaryOp>> {
    use BinaryOp::*;
    Some(match op {
        BinaryOperator::Add => (Add, Add, Fadd),
        BinaryOperator::Sub => (Sub, Sub, Fsub),
        BinaryOperator::Mul => (Mul, Mul, Fmul),
        BinaryOperator::Div => (Sdiv, Udiv, Fdiv),
        BinaryOperator::Rem => (Srem, Urem, Frem),
        BinaryOperator::BitAnd => (And, And, And),
        BinaryOperator::BitOr => (Or, Or, Or),
        BinaryOperator::BitXor => (Xor, Xor, Xor),
        BinaryOperator::ShiftLeft => (Shl, Shl, Shl),
        BinaryOperator::ShiftRight => (Ashr, Lshr, Lshr),
        BinaryOperator::LogicalAnd | BinaryOperator::LogicalOr => return None,
    })
}

pub(super) fn predicate(op: Comparison, ty: &Type) -> Predicate {
    use IntPredicate::*;
    use SimpleFloatPredicate::*;
    let (signed, unsigned, float) = match op {
        Comparison::Eq => (Eq, Eq, Feq),
        Comparison::Ne => (Ne, Ne, Fne),
        Comparison::Lt => (Slt, Ult, Flt),
        Comparison::Le => (Sle, Ule, Fle),
        Comparison::Gt => (Sgt, Ugt, Fgt),
        Comparison::Ge => (Sge, Uge, Fge),
    };
    choose((Predicate::Cmp(signed), Predicate::Cmp(unsigned), Predicate::CmpFloat(float)), ty)
}

pub(super) fn cast(kind: CastKind, from: &Type, to: &Type) -> CastOp {
    match (kind, from.bits().cmp(&to.bits())) {
        (CastKind::Checked, _) => CastOp::CheckedInt,
        (CastKind::Numeric, Ordering::Greater) => CastOp::Trunc,
        (CastKind::Numeric, Ordering::Equal) => CastOp::Bitcast,
        (CastKind::Numeric, Ordering::Less) if from.is_signed() => CastOp::Sext,
        (CastKind::Numeric, Ordering::Less) => CastOp::Zext,
    }
}

/// A choice for signed integers, one for unsigned integers and `bool`, and one for floats.
type ByType<T> = (T, T, T);

pub(super) fn choose<T>((signed, unsigned, float): ByType<T>, ty: &Type) -> T {
    match ty {
        _ if ty.is_float() => float,
        _ if ty.is_signed() => signed,
        _ => unsigned,
    }
}
