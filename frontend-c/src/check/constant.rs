//! Evaluates constant expressions.

use rustc_hash::FxHashMap;

use super::tree::{Checked, Definition, ExprId, ExprKind, ObjectId, Storage};
use super::types::Basic;
use crate::scalar::{BinaryOperator, Constant, Scalar, UnaryOperator};
use crate::support::ensure_stack;

/// A value that is known before the program runs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ConstantValue {
    Number(Constant),
    /// A static object, and an offset in bytes.
    Address(ObjectId, i64),
}

impl ConstantValue {
    fn number(self) -> Option<Constant> {
        if let ConstantValue::Number(number) = self { Some(number) } else { None }
    }

    fn moved(self, bytes: i64) -> ConstantValue {
        match self {
            ConstantValue::Number(base) => {
                ConstantValue::Number(Constant::new(base.ty(), base.bits().wrapping_add(bytes as u128)))
            }
            ConstantValue::Address(object, offset) => {
                ConstantValue::Address(object, offset.wrapping_add(bytes))
            }
        }
    }
}

impl Checked {
    /// The value of an expression that has no side effect, cannot trap and needs nothing from the run.
    pub(crate) fn evaluate(&self, id: ExprId) -> Option<ConstantValue> {
        Evaluator { unit: self, saved: FxHashMap::default(), fenv_access: false }.value(id)
    }

    /// The same for an expression that the program evaluates, perhaps in another rounding mode.
    pub(crate) fn predict(&self, id: ExprId) -> Option<ConstantValue> {
        Evaluator { unit: self, saved: FxHashMap::default(), fenv_access: self.fenv_access }.value(id)
    }

    /// Whether such an expression is other than zero.
    pub(crate) fn predict_truth(&self, id: ExprId) -> Option<bool> {
        self.is_true(self.predict(id)?)
    }

    fn is_true(&self, value: ConstantValue) -> Option<bool> {
        match value {
            ConstantValue::Number(number) => Some(!number.is_zero()),
            ConstantValue::Address(object, _) => {
                (!self.objects[object].attributes.may_be_null()).then_some(true)
            }
        }
    }

    pub(crate) fn evaluate_number(&self, id: ExprId) -> Option<Constant> {
        self.evaluate(id)?.number()
    }
}

struct Evaluator<'a> {
    unit: &'a Checked,
    saved: FxHashMap<ExprId, ConstantValue>,
    fenv_access: bool,
}

impl Evaluator<'_> {
    fn value(&mut self, id: ExprId) -> Option<ConstantValue> {
        ensure_stack(|| self.step(id))
    }

    fn number(&mut self, id: ExprId) -> Option<Constant> {
        self.value(id)?.number()
    }

    fn truth(&mut self, id: ExprId) -> Option<bool> {
        self.unit.is_true(self.value(id)?)
    }

    fn step(&mut self, id: ExprId) -> Option<ConstantValue> {
        let expr = &self.unit.exprs[id];
        let scalar = self.unit.types.scalar(expr.ty)?;
        Some(ConstantValue::Number(match expr.kind {
            ExprKind::Constant(constant) => constant,
            ExprKind::Object(_) | ExprKind::Dereference(_) | ExprKind::Member(..) => self.read(id, scalar)?,
            ExprKind::AddressOf(operand) => return self.address(operand),
            ExprKind::Convert(operand) => match self.value(operand)? {
                known if expr.ty.is(Basic::Bool) => Constant::new(scalar, self.unit.is_true(known)?.into()),
                ConstantValue::Number(number) => number.convert_in(scalar, self.fenv_access)?,
                address => return (scalar.size() == 8 && !scalar.is_float()).then_some(address),
            },
            ExprKind::Reinterpret(operand) => Constant::new(scalar, self.number(operand)?.bits()),
            ExprKind::Unary(UnaryOperator::Not, operand) => Constant::truth(!self.truth(operand)?),
            ExprKind::Unary(operator, operand) => self.number(operand)?.unary(operator),
            ExprKind::Binary(operator, left, right) => {
                match (self.value(left)?, operator, self.value(right)?) {
                    (ConstantValue::Number(left), _, ConstantValue::Number(right)) => {
                        left.binary_in(operator, right, self.fenv_access)?
                    }
                    (address, BinaryOperator::Add, ConstantValue::Number(bytes))
                    | (ConstantValue::Number(bytes), BinaryOperator::Add, address) => {
                        return Some(address.moved(bytes.integer() as i64));
                    }
                    (address, BinaryOperator::Subtract, ConstantValue::Number(bytes)) => {
                        return Some(address.moved((bytes.integer() as i64).wrapping_neg()));
                    }
                    _ => return None,
                }
            }
            ExprKind::Offset(pointer, index, scale) => {
                let index = self.number(index)?.integer() as i64;
                return Some(self.value(pointer)?.moved(index.wrapping_mul(scale as i64)));
            }
            ExprKind::Distance(left, right) => match (self.value(left)?, self.value(right)?) {
                (ConstantValue::Number(left), ConstantValue::Number(right)) => {
                    Constant::new(scalar, left.bits().wrapping_sub(right.bits()))
                }
                (ConstantValue::Address(one, left), ConstantValue::Address(other, right)) if one == other => {
                    Constant::new(scalar, left.wrapping_sub(right) as u128)
                }
                _ => return None,
            },
            ExprKind::And(left, right) => Constant::truth(self.truth(left)? && self.truth(right)?),
            ExprKind::Or(left, right) => Constant::truth(self.truth(left)? || self.truth(right)?),
            ExprKind::Conditional(condition, then, otherwise) => {
                let chosen = if self.truth(condition)? { then } else { otherwise };
                return self.value(chosen);
            }
            ExprKind::Comma(first, second) => return self.value(first).and_then(|_| self.value(second)),
            ExprKind::Let(first, second) => {
                let value = self.value(first)?;
                self.saved.insert(first, value);
                return self.value(second);
            }
            ExprKind::Saved(source) => return self.saved.get(&source).copied(),

            _ => return None,
        }))
    }

    fn address(&mut self, mut id: ExprId) -> Option<ConstantValue> {
        let mut offset = 0i64;
        let base = loop {
            match self.unit.exprs[id].kind {
                ExprKind::Member(whole, member) if member.bits.is_none() => {
                    (id, offset) = (whole, offset.wrapping_add(member.offset as i64))
                }
                ExprKind::Object(object)
                    if self.unit.objects[object].storage.is_static()
                        && !self.unit.objects[object].is_thread_local =>
                {
                    break ConstantValue::Address(object, 0);
                }
                ExprKind::Dereference(pointer) => break self.value(pointer)?,
                _ => return None,
            }
        };
        Some(base.moved(offset))
    }

    /// Reads a number from static storage that cannot change.
    fn read(&mut self, id: ExprId, scalar: Scalar) -> Option<Constant> {
        let ConstantValue::Address(object, offset) = self.address(id)? else { return None };
        let object = &self.unit.objects[object];
        let Definition::Data(image) = &object.definition else { return None };
        let is_fixed = object.ty.qualifiers.is_const && !object.attributes.is_weak
            || object.storage == Storage::StringLiteral;
        let is_volatile = object.ty.qualifiers.is_volatile || self.unit.exprs[id].ty.qualifiers.is_volatile;
        let start = u64::try_from(offset).ok()?;
        let end = start + u64::from(scalar.size());
        let holds_address = image.addresses.range(start.saturating_sub(7)..end).next().is_some();
        let is_readable = is_fixed && !is_volatile && !holds_address && object.unsupported.is_none();
        (is_readable && end <= image.size)
            .then(|| Constant::new(scalar, image.read(start, scalar.size().into())))
    }
}
