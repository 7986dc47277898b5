//! Expressions that compute values.

use super::body::Body;
use super::context::{Binding, wrong_kind};
use super::error::{Fallible, LowerErrorKind as Kind};
use super::memory::Operand;
use super::operators;
use crate::lower_ast::ast::{self, At, BinaryOperator, CastKind, Comparison, Expr, ExprKind};
use crate::{ConstOp, Constant, IntPredicate, Op, Type, UnaryOp, ValueId};

/// What an expression is evaluated for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Value,
    Effect,
}

impl<'a> Body<'a, '_> {
    /// Applies `lower` to an expression, inside the `Located` wrappers that it has.
    pub fn unwrapped<T>(
        &mut self,
        expr: &'a Expr,
        lower: fn(&mut Self, &'a Expr) -> Fallible<T>,
    ) -> Fallible<T> {
        self.nested(expr, |body| {
            let ExprKind::Located { annotation, expression } = &expr.kind else { return lower(body, expr) };
            body.located(annotation, expr.at, |body| body.unwrapped(expression, lower))
        })
    }

    /// An expression as an IR value, even if it is an aggregate.
    pub fn value(&mut self, expr: &'a Expr) -> Fallible<ValueId> {
        self.unwrapped(expr, |body, expr| {
            let operand = body.bare_operand(expr)?;
            Ok(body.loaded(operand, expr.at))
        })
    }

    pub fn typed_value(&mut self, role: &'static str, expr: &'a Expr, ty: &Type) -> Fallible<ValueId> {
        let value = self.value(expr)?;
        self.cx.expect_type(role, expr, ty, self.builder.type_of(value)).map(|()| value)
    }

    pub fn integer(&mut self, role: &'static str, expr: &'a Expr) -> Fallible<ValueId> {
        let value = self.value(expr)?;
        match self.builder.type_of(value) {
            ty if ty.is_integer() => Ok(value),
            ty => Err(self.cx.blame(expr, wrong_kind(role, "an integer", ty))),
        }
    }

    /// An expression as the source of a write, which leaves an aggregate where it is.
    pub fn operand(&mut self, expr: &'a Expr) -> Fallible<Operand> {
        match self.cx.loads_whole_arrays {
            true => self.value(expr).map(Operand::Value),
            false => self.unwrapped(expr, Self::bare_operand),
        }
    }

    /// An expression whose result is unused, and which may so have none.
    pub fn discard(&mut self, expr: &'a Expr) -> Fallible<()> {
        let operand = self.outcome(expr, Use::Effect)?;
        if let Some(operand) = operand.filter(|_| self.cx.loads_whole_arrays) {
            self.loaded(operand, expr.at);
        }
        Ok(())
    }

    /// An expression that may have no value, or may leave by a jump.
    pub fn outcome(&mut self, expr: &'a Expr, purpose: Use) -> Fallible<Option<Operand>> {
        match purpose {
            Use::Value => self.unwrapped(expr, |body, expr| body.bare_outcome(expr, Use::Value)),
            Use::Effect => self.unwrapped(expr, |body, expr| body.bare_outcome(expr, Use::Effect)),
        }
    }

    pub fn bare_operand(&mut self, expr: &'a Expr) -> Fallible<Operand> {
        self.bare_outcome(expr, Use::Value)?.ok_or_else(|| {
            let is_call = matches!(expr.kind, ExprKind::Call { .. });
            self.cx.fault(expr.at, if is_call { Kind::VoidCallUsedAsValue } else { Kind::NoValue })
        })
    }

    fn bare_outcome(&mut self, expr: &'a Expr, purpose: Use) -> Fallible<Option<Operand>> {
        let (at, stored) = (expr.at, |place| Some(Operand::Stored(place)));
        let value = match &expr.kind {
            ExprKind::Lit(literal) => self.cx.literal(literal, at).map(|value| self.emit(at).constant(value)),
            ExprKind::Var(name) => match *self.cx.variable(name, at)? {
                Binding::Variable(_) | Binding::Storage(_) => {
                    return self.slot(name, at).map(|slot| Some(self.read(slot, at)));
                }
                // A `Goto` may pass the declaration.
                Binding::Constant(id, _) if !self.cx.native => Ok(id),
                Binding::Constant(_, ref value) | Binding::Global(_, ref value) => {
                    let value = Constant::clone(value);
                    Ok(self.emit(at).constant(value))
                }
            },
            ExprKind::Binary { left, op, right } => self.binary(left, *op, right, at),
            ExprKind::Cmp { left, op, right } => self.compare(left, *op, right, at),
            ExprKind::BitNot(operand) => self.unary(ConstOp::BitNot, UnaryOp::Not, operand, at),
            ExprKind::Neg(operand) => self.unary(ConstOp::Neg, UnaryOp::Neg, operand, at),
            ExprKind::Cast { value, ty, kind } => self.cast(value, ty, *kind, at),
            ExprKind::FunctionRef(name) => {
                self.cx.function(name, at).map(|(id, ty)| self.emit(at).define(Op::FunctionAddr(id), ty))
            }
            ExprKind::NullFunction(signature) => {
                self.cx.function_pointer(signature, at).map(|ty| self.emit(at).define(Op::NullFunction, ty))
            }
            ExprKind::Call { callee, args } => return Ok(self.call(callee, args, at)?.map(Operand::Value)),
            ExprKind::Intrinsic { name, args } => {
                return Ok(self.intrinsic(*name, args, at)?.map(Operand::Value));
            }
            ExprKind::Atomic { op, ordering, args } => {
                return Ok(self.atomic(*op, *ordering, args, at)?.map(Operand::Value));
            }
            ExprKind::Conditional { cond, then, otherwise } => {
                return self.conditional(cond, [then, otherwise], purpose, at);
            }
            ExprKind::Try { call, otherwise } => return self.try_call(call, otherwise, purpose, at),
            ExprKind::Block { body, value } => return self.block(body, value.as_deref(), purpose),
            ExprKind::TrapReason => self.trap_reason(at),
            ExprKind::Null(ty) => self.cx.pointer_type(ty).map(|ty| {
                self.emit(at).define(if ty.pointee().is_some() { Op::Null } else { Op::NullFunction }, ty)
            }),
            ExprKind::Text(_) | ExprKind::Bytes(_) => self.cx.text(self.builder.module(), expr).map(|id| {
                let array = self.emit(at).global_addr(id);
                self.builder.bitcast(Type::ptr(Type::U8), array)
            }),
            ExprKind::SizeOf(ty) => self.cx.size_of(ty).map(|size| self.emit(at).const_u64(size)),
            ExprKind::Not(operand) => {
                self.typed_value("the operand of `Not`", operand, &Type::Bool).map(|it| self.negated(it, at))
            }
            ExprKind::AddressOf(place) => self.place(place).map(|place| place.pointer),
            ExprKind::PointerOffset { base, index } => self.pointer_offset(base, index, at),
            ExprKind::VolatileLoad(pointer) => self
                .volatile_target(pointer)
                .map(|(from, ty)| self.emit(at).volatile_load(ty, from.pointer, from.align)),
            ExprKind::Struct { ty, fields } => {
                return self.struct_literal(ty, fields, at).map(stored);
            }
            ExprKind::Array { ty, elements } => {
                return self.array_literal(ty, elements, at).map(stored);
            }
            ExprKind::Deref(_) | ExprKind::Unaligned(_) | ExprKind::Field { .. } | ExprKind::Index { .. } => {
                return self.bare_place(expr).map(|place| Some(self.read(place, at)));
            }
            ExprKind::Located { .. } => return self.outcome(expr, purpose),
        };
        value.map(|value| Some(Operand::Value(value)))
    }

    pub fn negated(&mut self, truth: ValueId, at: At) -> ValueId {
        let no = self.emit(at).const_bool(false);
        self.builder.cmp(IntPredicate::Eq, truth, no)
    }

    fn unary(&mut self, op: ConstOp, instruction: UnaryOp, operand: &'a Expr, at: At) -> Fallible<ValueId> {
        let value = self.value(operand)?;
        let ty = self.operator_type(op, value, value, at)?;
        Ok(self.emit(at).unary(instruction, ty, value))
    }

    fn binary(&mut self, left: &'a Expr, op: BinaryOperator, right: &'a Expr, at: At) -> Fallible<ValueId> {
        let Some(instruction) = operators::arithmetic(op) else { return self.logical(left, op, right, at) };
        let (left, right) = (self.value(left)?, self.value(right)?);
        let ty = self.operator_type(op.into(), left, right, at)?;
        Ok(self.emit(at).binary(operators::choose(instruction, &ty), ty, left, right))
    }

    fn compare(&mut self, left: &'a Expr, op: Comparison, right: &'a Expr, at: At) -> Fallible<ValueId> {
        let has_null = is_null(left) || is_null(right);
        let (left, right) = (self.value(left)?, self.value(right)?);
        match (self.builder.type_of(left), op) {
            (ty, _) if !ty.is_pointer() || ty != self.builder.type_of(right) => {
                drop(self.operator_type(op.into(), left, right, at)?)
            }
            (ty, Comparison::Eq | Comparison::Ne) if has_null || ty.signature().is_some() => {
                self.cx.require_native("comparing pointers", at)?;
                let is_same = self.emit(at).same_address(left, right);
                return Ok(if op == Comparison::Eq { is_same } else { self.negated(is_same, at) });
            }
            (Type::Ptr(_), _) => self.cx.require_native("comparing pointers", at)?,
            _ => drop(self.operator_type(op.into(), left, right, at)?),
        }
        let predicate = operators::predicate(op, self.builder.type_of(left));
        Ok(self.emit(at).compare(predicate, left, right))
    }

    fn operator_type(&self, op: ConstOp, left: ValueId, right: ValueId, at: At) -> Fallible<Type> {
        self.cx.operator_type(op, self.builder.type_of(left), self.builder.type_of(right), at)
    }

    fn logical(&mut self, left: &'a Expr, op: BinaryOperator, right: &'a Expr, at: At) -> Fallible<ValueId> {
        const ROLE: &str = "the operand of a logical operator";
        let left = (self.typed_value(ROLE, left, &Type::Bool)?, self.builder.current_block());
        let [undecided, after] = ["logical.rhs", "logical.cont"].map(|name| self.builder.create_block(name));
        match op == BinaryOperator::LogicalAnd {
            true => self.emit(at).cbr(left.0, undecided, after),
            false => self.emit(at).cbr(left.0, after, undecided),
        }
        self.builder.switch_to_block(undecided);
        let right = (self.typed_value(ROLE, right, &Type::Bool)?, self.builder.current_block());
        self.emit(at).br(after);
        self.builder.switch_to_block(after);
        Ok(self.builder.phi(Type::Bool, vec![left, right]))
    }

    fn cast(&mut self, value: &'a Expr, ty: &ast::Type, kind: CastKind, at: At) -> Fallible<ValueId> {
        let to = self.cx.ty(ty)?;
        const INTEGER: &str = "an integer without the `native` feature";
        if !self.cx.native && !to.is_integer() {
            return Err(self.cx.fault(ty.at, wrong_kind("the type of a `Cast`", INTEGER, &to)));
        }
        let operand = self.value(value)?;
        let from = self.builder.type_of(operand);
        if !self.cx.native && !from.is_integer() {
            return Err(self.cx.blame(value, wrong_kind("the operand of a `Cast`", INTEGER, from)));
        }
        let steps = operators::conversion(kind, from, &to).map_err(|cause| self.cx.fault(at, cause))?;
        Ok(steps.into_iter().fold(operand, |value, (op, ty)| self.emit(at).cast(op, ty, value)))
    }
}

fn is_null(mut expr: &Expr) -> bool {
    while let ExprKind::Located { expression, .. } = &expr.kind {
        expr = expression;
    }
    matches!(expr.kind, ExprKind::Null(_))
}
