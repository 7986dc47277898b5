//! Expressions that compute values.

use super::body::Body;
use super::context::{Binding, wrong_kind};
use super::error::{Fallible, LowerErrorKind as Kind};
use super::memory::Operand;
use super::operators;
use crate::lower_ast::ast::{self, At, BinaryOperator, CastKind, Comparison, Expr, ExprKind};
use crate::{Callee, ConstOp, Constant, Op, Type, UnaryOp, ValueId};

impl<'a> Body<'a, '_> {
    /// Applies `lower` to an expression, inside the `Located` wrappers that it has.
    pub fn unwrapped<T>(
        &mut self,
        expr: &'a Expr,
        lower: fn(&mut Self, &'a Expr) -> Fallible<T>,
    ) -> Fallible<T> {
        self.nested(expr.at, |body| {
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

    /// An expression whose result is unused, and which may so be a void call.
    pub fn discard(&mut self, expr: &'a Expr) -> Fallible<()> {
        self.unwrapped(expr, |body, expr| {
            if let ExprKind::Call { callee, args } = &expr.kind {
                return body.call(callee, args, expr.at).map(drop);
            }
            let operand = body.bare_operand(expr)?;
            if body.cx.loads_whole_arrays {
                body.loaded(operand, expr.at);
            }
            Ok(())
        })
    }

    pub fn bare_operand(&mut self, expr: &'a Expr) -> Fallible<Operand> {
        let at = expr.at;
        let value = match &expr.kind {
            ExprKind::Lit(literal) => self.cx.literal(literal, at).map(|value| self.emit(at).constant(value)),
            ExprKind::Var(name) => match *self.cx.variable(name, at)? {
                Binding::Variable(slot) => return Ok(self.read(slot, at)),
                Binding::Constant(id, _) => Ok(id),
                Binding::Global(_, ref value) => {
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
            ExprKind::Call { callee, args } => {
                self.call(callee, args, at)?.ok_or_else(|| self.cx.fault(at, Kind::VoidCallUsedAsValue))
            }
            ExprKind::AddressOf(place) => self.place(place).map(|place| place.pointer),
            ExprKind::PointerOffset { base, index } => self.pointer_offset(base, index, at),
            ExprKind::VolatileLoad(pointer) => self
                .volatile_target(pointer)
                .map(|(from, ty)| self.emit(at).volatile_load(ty, from.pointer, from.align)),
            ExprKind::Struct { ty, fields } => {
                return self.struct_literal(ty, fields, at).map(Operand::Stored);
            }
            ExprKind::Array { ty, elements } => {
                return self.array_literal(ty, elements, at).map(Operand::Stored);
            }
            ExprKind::Deref(_) | ExprKind::Field { .. } | ExprKind::Index { .. } => {
                return self.bare_place(expr).map(|place| self.read(place, at));
            }
            ExprKind::Located { .. } => return self.operand(expr),
        };
        value.map(Operand::Value)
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
        let (left, right) = (self.value(left)?, self.value(right)?);
        self.operator_type(op.into(), left, right, at)?;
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
        if !to.is_integer() {
            return Err(self.cx.fault(ty.at, wrong_kind("the type of a `Cast`", "an integer", &to)));
        }
        let value = self.integer("the operand of a `Cast`", value)?;
        let op = operators::cast(kind, self.builder.type_of(value), &to);
        Ok(self.emit(at).cast(op, to, value))
    }

    fn call(&mut self, callee: &'a ast::Callee, args: &'a [Expr], at: At) -> Fallible<Option<ValueId>> {
        let (callee, pointer) = match callee {
            ast::Callee::Direct(name) => {
                self.cx.function(name, at).map(|(id, ty)| (Callee::Direct(id), ty))?
            }
            ast::Callee::Indirect(target) => self
                .value(target)
                .map(|value| (Callee::Indirect(value), self.builder.type_of(value).clone()))?,
        };
        let params = &self.cx.signature(&pointer, at)?.params;
        let mut arguments = Vec::with_capacity(args.len());
        for argument in args {
            arguments.push(self.value(argument)?);
        }
        if args.len() != params.len() {
            return Err(self.cx.fault(at, Kind::ArgumentCount { expected: params.len(), found: args.len() }));
        }
        for ((expr, &value), expected) in args.iter().zip(&arguments).zip(params) {
            self.cx.expect_type("an argument", expr, expected, self.builder.type_of(value))?;
        }
        self.emit(at).call(callee, arguments).map_err(|cause| self.cx.fault(at, cause))
    }
}
