//! The operators, on operands that are checked already.

use super::Checker;
use super::tree::{ExprId, ExprKind, Storage};
use super::types::{Basic, Length, Type};
use crate::Pos;
use crate::error::{Fault, Result, fail};
use crate::scalar::{BinaryOperator, UnaryOperator};
use crate::support::ensure_stack;

impl Checker<'_> {
    fn invalid_operands(&self, operands: &[ExprId], pos: Pos) -> Fault {
        let types = operands.iter().map(|&operand| self.type_of(operand).unqualified());
        if let Some(feature) = types.clone().find_map(|ty| self.unit.types.unsupported(ty)) {
            return Fault::unsupported(pos, feature);
        }
        let shown: Vec<_> = types.map(|ty| self.show(ty)).collect();
        Fault::new(pos, format!("this operator cannot take {}", shown.join(" and ")))
    }

    /// Operands that only gcc takes are an extension.
    fn judge_operands(&self, are_standard: bool, operands: &[ExprId], pos: Pos) -> Result<()> {
        if are_standard {
            return Ok(());
        }
        self.ast.dialect.extension(pos, || self.invalid_operands(operands, pos).message)
    }

    /// Without an operator, this is unary `+`.
    pub(super) fn unary(
        &mut self,
        operator: Option<UnaryOperator>,
        operand: ExprId,
        pos: Pos,
    ) -> Result<ExprId> {
        let ty = self.type_of(operand);
        match operator {
            Some(UnaryOperator::Not) if ty.is_scalar() => {
                return Ok(self.add(ExprKind::Unary(UnaryOperator::Not, operand), Type::INT, pos));
            }
            Some(UnaryOperator::Complement) if ty.is_integer() => {}
            Some(UnaryOperator::Negate) | None if ty.is_arithmetic() => {}
            _ => return Err(self.invalid_operands(&[operand], pos)),
        }
        let operand = self.promote(operand);
        let ty = self.type_of(operand).unqualified();
        let kind = operator.map_or(ExprKind::Convert(operand), |operator| ExprKind::Unary(operator, operand));
        Ok(self.add(kind, ty, pos))
    }

    pub(super) fn binary(
        &mut self,
        operator: BinaryOperator,
        left: ExprId,
        right: ExprId,
        pos: Pos,
    ) -> Result<ExprId> {
        use BinaryOperator::*;
        let (left_type, right_type) = (self.type_of(left), self.type_of(right));
        let are_integers = left_type.is_integer() && right_type.is_integer();
        let takes_floats = operator.is_comparison() || matches!(operator, Add | Subtract | Multiply | Divide);
        let (left, right, ty) = match operator {
            ShiftLeft | ShiftRight if are_integers => {
                let left = self.promote(left);
                let ty = self.type_of(left).unqualified();
                (left, self.convert(right, ty), ty)
            }
            _ if are_integers || takes_floats && left_type.is_arithmetic() && right_type.is_arithmetic() => {
                self.usual_conversions(left, right)
            }
            Add | Subtract if left_type.is_pointer() && right_type.is_integer() => {
                return self.offset(left, right, operator == Subtract, pos);
            }
            Add if left_type.is_integer() && right_type.is_pointer() => {
                return self.offset(right, left, false, pos);
            }
            Subtract if left_type.is_pointer() && right_type.is_pointer() => {
                return self.difference(left, right, pos);
            }
            _ if operator.is_comparison() => self.compared_pointers(operator, left, right, pos)?,
            _ => return Err(self.invalid_operands(&[left, right], pos)),
        };
        Ok(self.add(
            ExprKind::Binary(operator, left, right),
            if operator.is_comparison() { Type::INT } else { ty },
            pos,
        ))
    }

    fn compared_pointers(
        &mut self,
        operator: BinaryOperator,
        left: ExprId,
        right: ExprId,
        pos: Pos,
    ) -> Result<(ExprId, ExprId, Type)> {
        let is_equality = matches!(operator, BinaryOperator::Equal | BinaryOperator::NotEqual);
        let (pointer, other) = if self.type_of(left).is_pointer() { (left, right) } else { (right, left) };
        let (mut ty, other_type) = (self.type_of(pointer), self.type_of(other));
        let is_standard = match (self.unit.types.pointee(ty), self.unit.types.pointee(other_type)) {
            (Some(_), _) if is_equality && self.is_null_constant(other) => true,
            (Some(one), Some(other)) if is_equality => {
                self.is_null_constant(pointer) || self.pointees_mix(one, other)
            }
            (Some(one), Some(other)) => self.unit.types.are_compatible(one, other) && !one.is_function(),
            (Some(_), None) if other_type.is_integer() => false,
            _ => return Err(self.invalid_operands(&[left, right], pos)),
        };
        self.judge_operands(is_standard, &[left, right], pos)?;
        if self.is_null_constant(pointer) && other_type.is_pointer() {
            ty = other_type;
        }
        Ok((self.convert(left, ty), self.convert(right, ty), ty))
    }

    /// The size of a type, as a number of bytes and the variable lengths to multiply it by.
    fn size_factors(&mut self, mut ty: Type, pos: Pos) -> Result<(u64, Option<ExprId>)> {
        let mut count = None;
        while self.unit.types.is_variable(ty)
            && let Some((element, length)) = self.unit.types.array(ty)
        {
            let Some(length) = self.length(length, pos) else { break };
            count = Some(self.times(count, length, pos)?);
            ty = element;
        }
        let message = || format!("the size of {} is not known", self.show(ty));
        match self.unit.types.size(ty) {
            Some(size) => Ok((size, count)),
            None if ty.is_void() || ty.is_function() => {
                self.ast.dialect.extension(pos, message).map(|()| (1, None))
            }
            None => Err(Fault::new(pos, message())),
        }
    }

    fn times(&mut self, factor: Option<ExprId>, value: ExprId, pos: Pos) -> Result<ExprId> {
        factor.map_or(Ok(value), |factor| self.binary(BinaryOperator::Multiply, factor, value, pos))
    }

    /// For a variable-length array, it traps if no object can be that large.
    pub(super) fn size_of(&mut self, ty: Type, pos: Pos) -> Result<ExprId> {
        let Some((element, length)) = self.unit.types.array(ty).filter(|_| self.unit.types.is_variable(ty))
        else {
            let (size, _) = self.size_factors(ty, pos)?;
            return Ok(self.integer(size.into(), Basic::UnsignedLong, pos));
        };
        let Some(length) = self.length(length, pos) else {
            fail!(pos, "the size of {} is not known", self.show(ty))
        };
        let each = ensure_stack(|| self.size_of(element, pos))?;
        let [length, each] = [length, each].map(|it| self.convert(it, Basic::UnsignedInt128.into()));
        let exact = self.binary(BinaryOperator::Multiply, length, each, pos)?;
        self.checked_size(exact, pos)
    }

    fn length(&mut self, length: Length, pos: Pos) -> Option<ExprId> {
        match length {
            Length::Known(length) => Some(self.integer(length.into(), Basic::UnsignedLong, pos)),
            Length::Variable(holder) => Some(self.object(holder, pos)),
            Length::Unknown => None,
        }
    }

    /// An integer of 128 bits as a `size_t`, or a trap if it is negative or beyond `PTRDIFF_MAX`.
    pub(super) fn checked_size(&mut self, exact: ExprId, pos: Pos) -> Result<ExprId> {
        self.with_saved(exact, |checker, exact| {
            let most = checker.integer(i64::MAX as u128, Basic::UnsignedInt128, pos);
            let is_too_large = checker.binary(BinaryOperator::GreaterThan, exact, most, pos)?;
            let trap = checker.add(ExprKind::Trap("a variable-length array is too large"), Type::VOID, pos);
            let size = checker.convert(exact, Type::SIZE);
            let trapped = checker.comma(trap, size);
            checker.conditional(is_too_large, trapped, size, pos)
        })
    }

    fn offset(&mut self, pointer: ExprId, index: ExprId, is_backwards: bool, pos: Pos) -> Result<ExprId> {
        let ty = self.type_of(pointer).unqualified();
        let pointee = self.unit.types.pointee(ty).unwrap_or(Type::VOID);
        let (scale, count) = self.size_factors(pointee, pos)?;
        if pointee.is_function() {
            let bytes = self.unit.types.pointer_to(Basic::Char.into());
            let bytes = self.convert(pointer, bytes);
            return self.offset(bytes, index, is_backwards, pos).map(|moved| self.convert(moved, ty));
        }
        let mut index = self.promote(index);
        // An index of 64 bits counts as signed, so that adding a wrapped `size_t` steps back.
        if is_backwards || count.is_some() || self.unit.types.size(self.type_of(index)) > Some(4) {
            index = self.convert(index, Type::LONG);
        }
        let count = count.map(|count| self.convert(count, Type::LONG));
        index = self.times(count, index, pos)?;
        if is_backwards {
            let negated = match self.unit.exprs[index].kind {
                ExprKind::Constant(value) => ExprKind::Constant(value.unary(UnaryOperator::Negate)),
                _ => ExprKind::Unary(UnaryOperator::Negate, index),
            };
            index = self.add(negated, Type::LONG, pos);
        }
        Ok(self.add(ExprKind::Offset(pointer, index, scale), ty, pos))
    }

    fn difference(&mut self, left: ExprId, right: ExprId, pos: Pos) -> Result<ExprId> {
        let pointees =
            [left, right].map(|id| self.unit.types.pointee(self.type_of(id)).unwrap_or(Type::VOID));
        if !self.unit.types.are_compatible(pointees[0], pointees[1]) {
            return Err(self.invalid_operands(&[left, right], pos));
        }
        let size = self.size_of(pointees[0], pos)?;
        let bytes = self.add(ExprKind::Distance(left, right), Type::LONG, pos);
        match self.unit.types.size(pointees[0]) {
            Some(1) => Ok(bytes),
            // The division is exact, so nothing needs rounding.
            Some(known) if known.is_power_of_two() => {
                let count = self.integer(known.ilog2().into(), Basic::Int, pos);
                self.binary(BinaryOperator::ShiftRight, bytes, count, pos)
            }
            _ => {
                let size = self.convert(size, Type::LONG);
                self.binary(BinaryOperator::Divide, bytes, size, pos)
            }
        }
    }

    pub(super) fn dereference(&mut self, pointer: ExprId, pos: Pos) -> Result<ExprId> {
        match self.unit.types.pointee(self.type_of(pointer)) {
            Some(pointee) => Ok(self.add(ExprKind::Dereference(pointer), pointee, pos)),
            None => Err(self.invalid_operands(&[pointer], pos)),
        }
    }

    pub(super) fn index(&mut self, left: ExprId, right: ExprId, pos: Pos) -> Result<ExprId> {
        if !self.type_of(left).is_pointer() && !self.type_of(right).is_pointer() {
            return Err(self.invalid_operands(&[left, right], pos));
        }
        let pointer = self.binary(BinaryOperator::Add, left, right, pos)?;
        self.dereference(pointer, pos)
    }

    pub(super) fn address_of(&mut self, operand: ExprId, pos: Pos) -> Result<ExprId> {
        match self.unit.exprs[operand].kind {
            _ if !self.unit.is_lvalue(operand) => fail!(pos, "only an lvalue has an address"),
            ExprKind::Member(_, member) if member.bits.is_some() => fail!(pos, "a bit-field has no address"),
            ExprKind::Object(id) if self.unit.objects[id].storage == Storage::Register => {
                fail!(pos, "a `register` variable has no address")
            }
            _ => {}
        }
        let ty = self.unit.types.pointer_to(self.type_of(operand));
        Ok(self.add(ExprKind::AddressOf(operand), ty, pos))
    }

    fn require_assignable(&self, target: ExprId, pos: Pos) -> Result<Type> {
        let (ty, types) = (self.type_of(target), &self.unit.types);
        if !self.unit.is_lvalue(target) {
            fail!(pos, "only an lvalue can be assigned to");
        } else if ty.is_array() || !types.is_complete(ty) {
            fail!(pos, "cannot assign to {}", self.show(ty));
        } else if ty.qualifiers.is_const || types.body(ty).is_some_and(|body| body.has_const) {
            fail!(pos, "cannot assign to {}, which is read-only", self.show(ty));
        }
        Ok(ty.unqualified())
    }

    pub(super) fn assign(&mut self, target: ExprId, value: ExprId, pos: Pos) -> Result<ExprId> {
        let ty = self.require_assignable(target, pos)?;
        let value = self.convert_as_if_assigned(value, ty)?;
        Ok(self.add(ExprKind::Assign(target, value), ty, pos))
    }

    /// Stands for the value of an expression that an enclosing node saves.
    pub(super) fn saved(&mut self, id: ExprId) -> ExprId {
        self.add(ExprKind::Saved(id), self.type_of(id).unqualified(), self.pos_of(id))
    }

    /// Evaluates `value` once, and then what `rest` builds from it.
    pub(super) fn with_saved(
        &mut self,
        value: ExprId,
        rest: impl FnOnce(&mut Self, ExprId) -> Result<ExprId>,
    ) -> Result<ExprId> {
        if matches!(self.unit.exprs[value].kind, ExprKind::Constant(_)) {
            return rest(self, value);
        }
        let saved = self.saved(value);
        let rest = rest(self, saved)?;
        Ok(self.add(ExprKind::Let(value, rest), self.type_of(rest), self.pos_of(rest)))
    }

    /// A compound assignment, increment or decrement.
    pub(super) fn update(
        &mut self,
        operator: BinaryOperator,
        target: ExprId,
        operand: ExprId,
        gives_old_value: bool,
        pos: Pos,
    ) -> Result<ExprId> {
        let ty = self.require_assignable(target, pos)?;
        if let Some(update) = self.update_in_one_step(operator, target, operand, gives_old_value, pos)? {
            return Ok(update);
        }
        self.with_saved(operand, |checker, operand| {
            let old = checker.saved(target);
            let result = checker.binary(operator, old, operand, pos)?;
            let result = checker.convert_as_if_assigned(result, ty)?;
            let settles = matches!(operator, BinaryOperator::BitwiseAnd | BinaryOperator::BitwiseOr);
            Ok(checker.add(ExprKind::Update { target, result, gives_old_value, settles }, ty, pos))
        })
    }

    pub(super) fn conditional(
        &mut self,
        condition: ExprId,
        then: ExprId,
        otherwise: ExprId,
        pos: Pos,
    ) -> Result<ExprId> {
        let (one, other) = (self.type_of(then).unqualified(), self.type_of(otherwise).unqualified());
        if one.is_arithmetic() && other.is_arithmetic() {
            let (then, otherwise, ty) = self.usual_conversions(then, otherwise);
            return Ok(self.add(ExprKind::Conditional(condition, then, otherwise), ty, pos));
        }
        let (ty, is_standard) = match (self.unit.types.pointee(one), self.unit.types.pointee(other)) {
            _ if one == other => (one, true),
            _ if one.is_void() || other.is_void() => (Type::VOID, false),
            (Some(_), _) if self.is_null_constant(otherwise) => (one, true),
            (_, Some(_)) if self.is_null_constant(then) => (other, true),
            (Some(one), Some(other)) => {
                let pointee =
                    self.unit.types.composite(one.unqualified(), other.unqualified()).unwrap_or(Type::VOID);
                let pointee = pointee.qualified(one.qualifiers.union(other.qualifiers));
                (self.unit.types.pointer_to(pointee), self.pointees_mix(one, other))
            }
            (Some(_), _) if other.is_integer() => (one, false),
            (_, Some(_)) if one.is_integer() => (other, false),
            _ => return Err(self.invalid_operands(&[then, otherwise], pos)),
        };
        self.judge_operands(is_standard, &[then, otherwise], pos)?;
        let kind = ExprKind::Conditional(condition, self.convert(then, ty), self.convert(otherwise, ty));
        Ok(self.add(kind, ty, pos))
    }
}
