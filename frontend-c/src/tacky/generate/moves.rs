//! Values that are only moved into an assignment or an initialiser, or thrown away, and so may be unset.

use super::place::Place;
use super::*;
use crate::check::tree::ExprKind;
use crate::check::types::Basic;
use crate::support::ensure_stack;

impl Generator<'_, '_> {
    /// The value of `source`, for a store to an object of type `target`.
    pub(super) fn stored_value(&mut self, source: ExprId, target: types::Type) -> Result<Value> {
        if self.body.zero_unset || target.qualifiers.is_volatile || target.qualifiers.is_atomic {
            self.value(source)
        } else {
            self.moved_value(source)
        }
    }

    /// As [`Self::value`], but what is loaded and not looked at gives a [`Value::Partial`].
    pub(super) fn moved_value(&mut self, id: ExprId) -> Result<Value> {
        let tree::Expr { ref kind, ty, pos } = self.checked.exprs[id];
        let scalar = self.scalar(ty, pos)?;
        ensure_stack(|| match *kind {
            ExprKind::Convert(operand) if self.keeps_bytes(self.checked.exprs[operand].ty, ty) => {
                self.moved_value(operand).map(|value| self.convert_scalar(value, scalar, pos))
            }
            ExprKind::Conditional(..) => {
                let result = self.scalar_scratch(scalar, pos);
                self.value_into(id, result, pos, Self::moved_value)
            }
            ExprKind::Comma(first, second) => self.effects(first).and_then(|()| self.moved_value(second)),
            ExprKind::Let(first, second) => self.save(first).and_then(|()| self.moved_value(second)),
            ExprKind::Assign(target, source) => {
                let value = self.stored_value(source, self.checked.exprs[target].ty)?;
                self.assign(target, value, pos)
            }
            ExprKind::Statements(block, Some(result)) => self.block_then(block, |generator| {
                generator.moved_value(result).map(|it| generator.snapshot(it))
            }),
            ExprKind::Object(_)
            | ExprKind::Dereference(_)
            | ExprKind::Member(..)
            | ExprKind::CompoundLiteral(..)
                if !ty.qualifiers.is_volatile && !ty.qualifiers.is_atomic =>
            {
                let place = self.place(id)?;
                match place.bits {
                    Some(bits) => self.move_bits(place, bits, pos),
                    None => self.load_partial(place, pos),
                }
            }
            _ => self.value(id),
        })
    }

    /// Whether a conversion needs no look at the value.
    fn keeps_bytes(&self, from: types::Type, to: types::Type) -> bool {
        let both = |holds: fn(types::Type) -> bool| holds(from) && holds(to);
        from.kind == to.kind
            || both(types::Type::is_pointer)
            || both(types::Type::is_integer) && !to.is(Basic::Bool)
    }

    pub(super) fn load_partial(&mut self, place: Place, pos: Pos) -> Result<Value> {
        let ty = self.scalar(place.ty, pos)?;
        if let Some(variable) = self.whole_variable(place) {
            return Ok(Value::Partial(variable, pos));
        }
        let from = Access { kind: AccessKind::Partial, ..self.access(place, pos) };
        Ok(self.compute(ty, pos, |to| Instruction::Load(from, to)).partial_if(true))
    }

    /// The value with zeros for its unset bytes, so that it can be computed with.
    pub(super) fn settled(&mut self, value: Value, pos: Pos) -> Value {
        let (Value::Partial(..), Type::Scalar(ty)) = (value, self.body.type_of(value)) else { return value };
        let scratch = self.scalar_scratch(ty, pos);
        self.emit(Instruction::Copy(value, scratch), pos);
        let address = self.compute(Scalar::DataPointer, pos, |to| Instruction::GetAddress(scratch, to));
        self.emit(Instruction::Settle(address, ty), pos);
        Value::Var(scratch, pos)
    }
}
