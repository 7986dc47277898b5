//! Which instruction each operator and cast becomes.

use std::cmp::Ordering;

use super::error::LowerErrorKind as Kind;
use crate::lower_ast::ast::{BinaryOperator, CastKind, Comparison};
use crate::{BinaryOp, CastOp, ConstOp, IntPredicate, Predicate, SimpleFloatPredicate, Type, TypeClass};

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

/// The casts that make a conversion, each with the type that it gives.
pub(super) fn conversion(kind: CastKind, from: &Type, to: &Type) -> Result<Vec<(CastOp, Type)>, Kind> {
    use {CastKind::*, CastOp::*, TypeClass::*};
    let between = |source: TypeClass, target: TypeClass| source.contains(from) && target.contains(to);
    let through =
        |middle: Type| Ok([conversion(kind, from, &middle)?, conversion(kind, &middle, to)?].concat());
    let op = match (kind, from.bits().cmp(&to.bits())) {
        (Checked, _) if between(Integer, Integer) => CheckedInt,
        (Numeric, Ordering::Greater) if between(Integer, Integer) => Trunc,
        (Numeric, Ordering::Equal) if between(Integer, Integer) => Bitcast,
        (Numeric, Ordering::Less) if between(Integer, Integer) => {
            if from.is_signed() {
                Sext
            } else {
                Zext
            }
        }
        (Numeric | Checked, _) if between(Float, Integer) => {
            if to.is_signed() {
                FtoiS
            } else {
                FtoiU
            }
        }
        (Numeric, _) if between(Integer, Float) => {
            if from.is_signed() {
                ItofS
            } else {
                ItofU
            }
        }
        (Numeric, _) if from == to && Scalar.contains(to) => return Ok(Vec::new()),
        (Numeric, Ordering::Less) if between(Float, Float) => Fext,
        (Numeric, Ordering::Greater) if between(Float, Float) => Ftrunc,
        (Numeric, _) if *from == Type::Bool && to.is_integer() && *to != Type::I1 => Zext,
        (Numeric, _) if *from == Type::Bool && Number.contains(to) => return through(Type::U8),
        (Numeric, _) if between(AnyPointer, AnyPointer) => PtrCast,
        (Numeric, _) if between(AnyPointer, Integer) => PtrToInt,
        (Numeric, _) if *from == Type::U64 && to.is_pointer() => Regain,
        (Numeric, _) if between(Integer, AnyPointer) => return through(Type::U64),
        (Bits, Ordering::Equal) if between(Number, Number) => Bitcast,
        (Bits, _) if matches!((from, to), (Type::F80, Type::U128) | (Type::U128, Type::F80)) => Bitcast,
        _ => return Err(Kind::InvalidCast { kind, from: from.clone(), to: to.clone() }),
    };
    Ok(vec![(op, to.clone())])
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
