//! Lowers operators and conversions, and folds those of constants.

use ir::{BinaryOp, CastOp, FloatPredicate, IntPredicate, Op, Predicate, UnaryOp, ValueId};

use super::function::{Lowering, Operand};
use crate::tacky::{BinaryOperator, Constant, Scalar, UnaryOperator};

impl Lowering<'_, '_> {
    /// `None` for an aggregate.
    pub fn scalar(&self, operand: Operand) -> Option<Scalar> {
        match operand {
            Operand::Constant(constant) => Some(constant.ty()),
            Operand::Value(value) => self.types.classify(self.builder.type_of(value)),
            Operand::Truth { ty, .. } => Some(ty),
        }
    }

    fn literal(&mut self, ty: ir::Type, bits: u128) -> ValueId {
        let op =
            ir::Constant::from_bits(ty.clone(), bits).map_or(Op::Undef, |value| Op::Const(Box::new(value)));
        self.builder.define(op, ty)
    }

    fn cast(&mut self, op: CastOp, value: ValueId, to: Scalar) -> ValueId {
        self.builder.cast(op, self.types.scalar(to).clone(), value)
    }

    /// An IR value. A pointer may have any pointee or signature.
    pub fn materialize(&mut self, operand: Operand) -> ValueId {
        match operand {
            Operand::Value(value) => value,
            Operand::Constant(constant) => match (constant.ty(), constant.bits()) {
                (Scalar::FunctionPointer, 0) => {
                    self.builder.define(Op::NullFunction, self.types.scalar(constant.ty()).clone())
                }
                (ty, bits) if ty.is_pointer() => {
                    let address = self.literal(ir::Type::U64, bits);
                    self.cast(if bits == 0 { CastOp::IntToPtr } else { CastOp::Regain }, address, ty)
                }
                (ty, bits) => self.literal(self.types.scalar(ty).clone(), bits),
            },
            Operand::Truth { mut test, when, ty } => {
                if !when {
                    let no = self.literal(ir::Type::Bool, 0);
                    test = self.builder.icmp(IntPredicate::Eq, test, no);
                }
                self.cast(CastOp::Zext, test, ty)
            }
        }
    }

    /// An IR value of exactly that type, which differs from the operand's own only as pointers do.
    pub fn coerce(&mut self, operand: Operand, ty: &ir::Type) -> ValueId {
        let value = self.materialize(operand);
        if self.builder.type_of(value) == ty {
            return value;
        }
        self.builder.ptrcast(ty.clone(), value)
    }

    /// Two IR values of one type.
    pub fn pair(&mut self, left: Operand, right: Operand) -> (ValueId, ValueId) {
        let left = self.materialize(left);
        (left, self.coerce(right, &self.builder.type_of(left).clone()))
    }

    /// A `bool`, and the value that it has when the operand is not zero.
    pub fn truth(&mut self, operand: Operand) -> (ValueId, bool) {
        match operand {
            Operand::Truth { test, when, .. } => (test, when),
            Operand::Constant(constant) => (self.literal(ir::Type::Bool, (!constant.is_zero()).into()), true),
            _ => {
                let zero = Operand::Constant(Constant::new(self.scalar(operand).unwrap_or(Scalar::I32), 0));
                let differs = self.binary(BinaryOperator::NotEqual, operand, zero);
                self.truth(differs)
            }
        }
    }

    pub fn unary(&mut self, operator: UnaryOperator, operand: Operand) -> Operand {
        let op = match (operator, operand) {
            (_, Operand::Constant(constant)) => return Operand::Constant(constant.unary(operator)),
            (UnaryOperator::Not, _) => {
                let (test, when) = self.truth(operand);
                return Operand::Truth { test, when: !when, ty: Scalar::I32 };
            }
            (UnaryOperator::Complement, _) => UnaryOp::Not,
            (UnaryOperator::Negate, _) => UnaryOp::Neg,
        };
        let value = self.materialize(operand);
        Operand::Value(self.builder.unary(op, self.builder.type_of(value).clone(), value))
    }

    pub fn binary(&mut self, operator: BinaryOperator, left: Operand, right: Operand) -> Operand {
        use {BinaryOperator::*, FloatPredicate as Float, IntPredicate::*};
        match (left, operator, right) {
            (Operand::Constant(left), _, Operand::Constant(right))
                if let Some(folded) = left.binary_in(operator, right, self.body.fenv_access) =>
            {
                return Operand::Constant(folded);
            }
            (Operand::Truth { test, when, .. }, Equal | NotEqual, Operand::Constant(zero))
                if zero.is_zero() =>
            {
                return Operand::Truth { test, when: when == (operator == NotEqual), ty: Scalar::I32 };
            }
            _ => {}
        }
        let ty = self.scalar(left).unwrap_or(Scalar::I32);
        let by_type = |float, signed, unsigned| {
            if ty.is_float() {
                float
            } else if ty.is_signed() {
                signed
            } else {
                unsigned
            }
        };
        let op = match operator {
            Add => by_type(BinaryOp::Fadd, BinaryOp::Add, BinaryOp::Add),
            Subtract => by_type(BinaryOp::Fsub, BinaryOp::Sub, BinaryOp::Sub),
            Multiply => by_type(BinaryOp::Fmul, BinaryOp::Mul, BinaryOp::Mul),
            Divide => by_type(BinaryOp::Fdiv, BinaryOp::Sdiv, BinaryOp::Udiv),
            Mod => by_type(BinaryOp::Frem, BinaryOp::Srem, BinaryOp::Urem),
            BitwiseAnd => BinaryOp::And,
            BitwiseOr => BinaryOp::Or,
            BitwiseXor => BinaryOp::Xor,
            ShiftLeft => BinaryOp::Shl,
            ShiftRight if ty.is_signed() => BinaryOp::Ashr,
            ShiftRight => BinaryOp::Lshr,
            Equal => return self.compare((Float::Oeq, Eq, Eq), ty, left, right),
            NotEqual => return self.compare((Float::Une, Ne, Ne), ty, left, right),
            LessThan => return self.compare((Float::Olt, Slt, Ult), ty, left, right),
            LessOrEqual => return self.compare((Float::Ole, Sle, Ule), ty, left, right),
            GreaterThan => return self.compare((Float::Ogt, Sgt, Ugt), ty, left, right),
            GreaterOrEqual => return self.compare((Float::Oge, Sge, Uge), ty, left, right),
        };
        let (left, right) = self.pair(left, right);
        Operand::Value(self.builder.binary(op, self.types.scalar(ty).clone(), left, right))
    }

    fn compare(
        &mut self,
        (float, signed, unsigned): (FloatPredicate, IntPredicate, IntPredicate),
        ty: Scalar,
        left: Operand,
        right: Operand,
    ) -> Operand {
        use IntPredicate::*;
        let integer = if ty.is_signed() { signed } else { unsigned };
        let predicate = if ty.is_float() { Predicate::Fcmp(float) } else { Predicate::Icmp(integer) };
        let (one, other) = match integer {
            Ult | Ule | Ugt | Uge if ty.is_pointer() => (self.address(left), self.address(right)),
            _ => self.pair(left, right),
        };
        let (test, when) = match integer {
            Eq | Ne if ty.is_pointer() => (self.builder.same_address(one, other), integer == Eq),
            _ => (self.builder.compare(predicate, one, other), true),
        };
        Operand::Truth { test, when, ty: Scalar::I32 }
    }

    /// A pointer's address as a `u64` that never becomes a pointer again.
    pub fn address(&mut self, pointer: Operand) -> ValueId {
        if let Operand::Constant(constant) = pointer {
            return self.literal(ir::Type::U64, constant.bits());
        }
        let pointer = self.materialize(pointer);
        self.cast(CastOp::Address, pointer, Scalar::U64)
    }

    pub fn reinterpret(&mut self, operand: Operand, to: Scalar) -> Operand {
        if let Operand::Constant(constant) = operand {
            return Operand::Constant(Constant::new(to, constant.bits()));
        }
        let value = self.materialize(operand);
        Operand::Value(self.cast(CastOp::Bitcast, value, to))
    }

    pub fn convert(&mut self, operand: Operand, to: Scalar) -> Operand {
        let from = self.scalar(operand).unwrap_or(to);
        let op = match operand {
            _ if from == to => return operand,
            Operand::Constant(constant)
                if let Some(folded) = constant.convert_in(to, self.body.fenv_access) =>
            {
                return Operand::Constant(folded);
            }
            Operand::Truth { test, when, .. } if !to.is_float() && !to.is_pointer() => {
                return Operand::Truth { test, when, ty: to };
            }
            _ if from.is_pointer() && to.is_pointer() => CastOp::PtrCast,
            _ if from.is_pointer() => CastOp::PtrToInt,
            _ if to.is_pointer() && from == Scalar::U64 => CastOp::Regain,
            _ if to.is_pointer() => {
                let address = self.convert(operand, Scalar::U64);
                return self.convert(address, to);
            }
            _ => number_cast(from, to),
        };
        let value = self.materialize(operand);
        Operand::Value(self.cast(op, value, to))
    }
}

fn number_cast(from: Scalar, to: Scalar) -> CastOp {
    match (from.is_float(), to.is_float()) {
        (true, true) if from.size() < to.size() => CastOp::Fext,
        (true, true) => CastOp::Ftrunc,
        (true, false) if to.is_signed() => CastOp::FtoiS,
        (true, false) => CastOp::FtoiU,
        (false, true) if from.is_signed() => CastOp::ItofS,
        (false, true) => CastOp::ItofU,
        _ if from.size() == to.size() => CastOp::Bitcast,
        _ if from.size() > to.size() => CastOp::Trunc,
        _ if from.is_signed() => CastOp::Sext,
        _ => CastOp::Zext,
    }
}
