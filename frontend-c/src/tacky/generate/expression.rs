//! Expressions, for their value, their effects or their truth.

use super::place::Place;
use super::*;
use crate::check::tree::ExprKind;
use crate::check::types::Basic;
use crate::support::ensure_stack;

/// Stands in for the value of a `void` expression.
pub(super) fn void_value() -> Value {
    constant(Scalar::I32, 0u8)
}

impl Generator<'_, '_> {
    pub(super) fn value(&mut self, id: ExprId) -> Result<Value> {
        ensure_stack(|| self.find_value(id))
    }

    fn find_value(&mut self, id: ExprId) -> Result<Value> {
        let tree::Expr { ref kind, ty, pos } = self.checked.exprs[id];
        let scalar = match *kind {
            ExprKind::Call(callee, ref arguments) => return self.call(callee, arguments, ty, pos),
            _ if ty.is_void() => return self.effects(id).map(|()| void_value()),
            _ if ty.is_record() => return self.place(id).and_then(|place| self.load(place, pos)),
            _ => self.scalar(ty, pos)?,
        };
        Ok(match *kind {
            ExprKind::Constant(value) => Value::Constant(value),

            ExprKind::AddressOf(_) | ExprKind::Offset(..) => {
                self.pointee(id).map(|it| self.address(it, pos))?
            }
            ExprKind::Convert(operand) => self.value(operand).and_then(|it| self.convert(it, ty, pos))?,
            ExprKind::Reinterpret(operand) => {
                let operand = self.value(operand)?;
                self.compute(scalar, pos, |to| Instruction::Reinterpret(operand, to))
            }
            ExprKind::Unary(operator, operand) => {
                let operand = self.value(operand)?;
                self.compute(scalar, pos, |to| Instruction::Unary(operator, operand, to))
            }
            ExprKind::Binary(operator, left, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                self.binary(operator, left, right, scalar, pos)
            }
            ExprKind::Distance(left, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                self.compute(scalar, pos, |to| Instruction::SubtractPtr(left, right, to))
            }
            ExprKind::And(..) | ExprKind::Or(..) => {
                let result = self.scalar_scratch(scalar, pos);
                self.choose(id, [1u8, 0], pos, |generator, truth| {
                    generator.emit(Instruction::Copy(constant(scalar, truth), result), pos);
                    Ok(())
                })?;
                Value::Var(result, pos)
            }
            // A null constant stays one, so that an integer added to it regains its allocation.
            ExprKind::Conditional(condition, then, otherwise)
                if let Some(known) =
                    self.checked.predict_truth(condition).filter(|_| scalar.is_pointer()) =>
            {
                self.value(if known { then } else { otherwise })?
            }
            ExprKind::Conditional(..) => {
                let result = self.scalar_scratch(scalar, pos);
                self.value_into(id, result, pos, Self::value)?
            }
            ExprKind::Comma(first, second) => self.effects(first).and_then(|()| self.value(second))?,
            ExprKind::Let(first, second) => self.save(first).and_then(|()| self.value(second))?,
            ExprKind::Saved(source) => self.saved[&source],
            ExprKind::Assign(target, source) => {
                self.value(source).and_then(|it| self.assign(target, it, pos))?
            }
            ExprKind::Update { .. } => self.update(id, true)?,
            ExprKind::Statements(block, Some(result)) => {
                self.block_then(block, |generator| generator.value(result).map(|it| generator.snapshot(it)))?
            }
            ExprKind::AtomicLoad(pointer, ordering) => {
                self.cell_at(pointer, ordering, pos).map(|cell| self.load_word(cell))?
            }
            ExprKind::AtomicRmw(op, pointer, operand, ordering) => {
                let operand = self.value(operand).map(|it| self.snapshot(it))?;
                self.cell_at(pointer, ordering, pos).map(|cell| self.change_word(op, operand, cell))?
            }
            ExprKind::AtomicCas([pointer, expected, value], ordering) => {
                let value = self.value(value).map(|it| self.snapshot(it))?;
                let expected = self.value(expected).map(|it| self.snapshot(it))?;
                self.cell_at(pointer, ordering, pos).map(|cell| self.swap_word_if(expected, value, cell))?
            }
            ExprKind::Settled(lvalue) => {
                self.place(lvalue).and_then(|place| self.load_settled(place, pos))?
            }
            ExprKind::CallAddress(which) => {
                self.compute(scalar, pos, |to| Instruction::CallAddress(which, to))
            }
            ExprKind::Alloca(len) => {
                let len = self.value(len)?;
                self.compute(scalar, pos, |to| Instruction::Allocate(len, 16, to))
            }
            ExprKind::Unsupported(feature) => return Err(Fault::unsupported(pos, feature)),
            _ => self.place(id).and_then(|place| self.load(place, pos))?,
        })
    }

    /// Nested `?:` share one variable, since SSA construction would give each of theirs every outer join.
    pub(super) fn value_into(
        &mut self,
        id: ExprId,
        result: VariableId,
        pos: Pos,
        evaluate: fn(&mut Self, ExprId) -> Result<Value>,
    ) -> Result<Value> {
        let tree::Expr { kind: ExprKind::Conditional(condition, then, otherwise), pos, .. } =
            self.checked.exprs[id]
        else {
            let value = evaluate(self, id)?;
            self.emit(Instruction::Copy(value, result), pos);
            return Ok(Value::Var(result, pos).partial_if(value.is_partial()));
        };
        let mut is_partial = false;
        ensure_stack(|| {
            self.choose(condition, [then, otherwise], pos, |generator, arm| {
                generator.value_into(arm, result, pos, evaluate).map(|value| is_partial |= value.is_partial())
            })
        })?;
        Ok(Value::Var(result, pos).partial_if(is_partial))
    }

    /// Evaluates an expression whose value is not used. A plain variable is not even read.
    pub(super) fn effects(&mut self, id: ExprId) -> Result<()> {
        let tree::Expr { ref kind, ty, pos } = self.checked.exprs[id];
        ensure_stack(|| match *kind {
            ExprKind::Call(callee, ref arguments) => self.call(callee, arguments, ty, pos).map(drop),
            ExprKind::Convert(operand) if ty.is_void() => self.effects(operand),
            ExprKind::Comma(first, second) => self.effects(first).and_then(|()| self.effects(second)),
            ExprKind::Let(first, second) => self.save(first).and_then(|()| self.effects(second)),
            ExprKind::Assign(target, source) if ty.is_scalar() => {
                let value = self.stored_value(source, self.checked.exprs[target].ty)?;
                self.place(target).and_then(|place| self.store(value, place, pos))
            }
            ExprKind::Update { .. } => self.update(id, false).map(drop),
            ExprKind::Conditional(condition, then, otherwise) => {
                self.choose(condition, [then, otherwise], pos, Self::effects)
            }
            ExprKind::Statements(block, result) => {
                self.block_then(block, |generator| result.map_or(Ok(()), |result| generator.effects(result)))
            }
            ExprKind::Prefetch(address) => {
                self.value(address).map(|address| self.emit(Instruction::Prefetch(address), pos))
            }
            ExprKind::VaStart(list) => {
                self.value(list).map(|list| self.emit(Instruction::VaStart(list), pos))
            }
            // An exchange whose result goes nowhere may be what first sets its object.
            ExprKind::AtomicStore(pointer, value, ordering)
            | ExprKind::AtomicRmw(ir::AtomicOp::Xchg, pointer, value, ordering @ Ordering::SeqCst) => {
                let value = self.value(value).map(|value| self.snapshot(value))?;
                self.cell_at(pointer, ordering, pos).map(|cell| self.store_word(value, cell))
            }
            ExprKind::Fence(ordering) => {
                self.emit(Instruction::Fence(ordering), pos);
                Ok(())
            }
            ExprKind::Trap(reason) => {
                self.emit(Instruction::Trap(reason), pos);
                Ok(())
            }
            ExprKind::Unsupported(feature) => Err(Fault::unsupported(pos, feature)),
            _ if ty.is_scalar() => self.moved_value(id).map(drop),
            _ => self.place(id).map(drop),
        })
    }

    /// Reads a variable now, as something may change it before its value is used.
    pub(super) fn snapshot(&mut self, value: Value) -> Value {
        match value {
            Value::Var(variable, pos) | Value::Partial(variable, pos) => {
                match self.body.variables[variable] {
                    Variable { ty: Type::Scalar(ty), home: Home::Frame(_) | Home::Static(_), .. } => self
                        .compute(ty, pos, |to| Instruction::Copy(value, to))
                        .partial_if(value.is_partial()),
                    _ => value,
                }
            }
            Value::Constant(_) => value,
        }
    }

    pub(super) fn save(&mut self, id: ExprId) -> Result<()> {
        let tree::Expr { ty, pos, .. } = self.checked.exprs[id];
        let value = match ty.is_record() {
            true => self.place(id).and_then(|it| self.readable(it, pos)).map(|it| self.address(it, pos))?,
            false => self.value(id)?,
        };
        let value = self.snapshot(value);
        self.saved.insert(id, value);
        Ok(())
    }

    /// Stores a scalar, and gives what the target then holds.
    pub(super) fn assign(&mut self, target: ExprId, value: Value, pos: Pos) -> Result<Value> {
        let place = self.place(target)?;
        self.store_and_keep(value, place, pos)
    }

    fn store_and_keep(&mut self, value: Value, place: Place, pos: Pos) -> Result<Value> {
        let value = if place.bits.is_some() { self.settled(value, pos) } else { value };
        let value = self.snapshot(value);
        self.store(value, place, pos)?;
        Ok(match place.bits {
            Some(bits) => self.wrap_to_bits(value, self.scalar(place.ty, pos)?, bits.width, pos),
            None => value,
        })
    }

    fn update(&mut self, id: ExprId, is_used: bool) -> Result<Value> {
        let tree::Expr { kind: ExprKind::Update { target, result, gives_old_value, settles }, pos, .. } =
            self.checked.exprs[id]
        else {
            return self.value(id);
        };
        let read_at = self.checked.exprs[target].pos;
        let place = self.place(target).map(|place| self.stabilize(place, read_at))?;
        if place.ty.qualifiers.is_atomic {
            let [old, new] = self.update_atomically(place, target, result, pos)?;
            return Ok(if gives_old_value { old } else { new });
        } else if settles && !self.body.zero_unset {
            self.settle(place, read_at)?;
        }
        let mut old = self.load(place, read_at)?;
        if is_used && gives_old_value {
            old = self.snapshot(old);
        }
        self.saved.insert(target, old);
        let new = self.value(result)?;
        if is_used && !gives_old_value {
            return self.store_and_keep(new, place, pos);
        }
        self.store(new, place, pos).map(|()| old)
    }

    pub(super) fn binary(
        &mut self,
        operator: BinaryOperator,
        left: Value,
        right: Value,
        ty: Scalar,
        pos: Pos,
    ) -> Value {
        self.compute(ty, pos, |to| Instruction::Binary(operator, left, right, to))
    }

    pub(super) fn convert(&mut self, mut value: Value, to: types::Type, pos: Pos) -> Result<Value> {
        if let (true, Type::Scalar(from)) = (to.is(Basic::Bool), self.body.type_of(value)) {
            value = self.binary(BinaryOperator::NotEqual, value, constant(from, 0u8), Scalar::I32, pos);
        }
        Ok(self.convert_scalar(value, self.scalar(to, pos)?, pos))
    }

    pub(super) fn convert_scalar(&mut self, value: Value, ty: Scalar, pos: Pos) -> Value {
        if self.body.type_of(value) == Type::Scalar(ty) {
            return value;
        }
        self.compute(ty, pos, |to| Instruction::Convert(value, to)).partial_if(value.is_partial())
    }

    /// Emits the first arm if the condition holds, and else the second. An arm that a constant condition
    /// rules out is left out, as macros put other types' code there.
    pub(super) fn choose<T>(
        &mut self,
        condition: ExprId,
        [then, otherwise]: [T; 2],
        pos: Pos,
        mut emit: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        if let Some(known) = self.checked.predict_truth(condition) {
            return emit(self, if known { then } else { otherwise });
        }
        let (second, end) = (self.label(), self.label());
        self.branch(condition, false, second)?;
        emit(self, then)?;
        self.emit(Instruction::Jump(end), pos);
        self.emit(Instruction::Label(second), pos);
        emit(self, otherwise)?;
        self.emit(Instruction::Label(end), pos);
        Ok(())
    }

    /// Jumps to `target` if the truth of the condition is `when`.
    pub(super) fn branch(&mut self, condition: ExprId, when: bool, target: Label) -> Result<()> {
        let tree::Expr { ref kind, pos, .. } = self.checked.exprs[condition];
        ensure_stack(|| match *kind {
            ExprKind::Unary(UnaryOperator::Not, operand) => self.branch(operand, !when, target),
            ExprKind::Convert(operand) if self.keeps_truth(condition, operand) => {
                self.branch(operand, when, target)
            }
            ExprKind::Comma(first, second) => {
                self.effects(first).and_then(|()| self.branch(second, when, target))
            }
            ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                let deciding = matches!(kind, ExprKind::Or(..));
                let decided = if deciding == when { target } else { self.label() };
                self.branch(left, deciding, decided)?;
                self.branch(right, when, target)?;
                if decided != target {
                    self.emit(Instruction::Label(decided), pos);
                }
                Ok(())
            }
            _ => {
                let jump = match self.checked.predict_truth(condition) {
                    Some(known) if known == when => Instruction::Jump(target),
                    Some(_) => return Ok(()),
                    None if when => Instruction::JumpIfNotZero(self.value(condition)?, target),
                    None => Instruction::JumpIfZero(self.value(condition)?, target),
                };
                self.emit(jump, pos);
                Ok(())
            }
        })
    }

    fn keeps_truth(&self, converted: ExprId, operand: ExprId) -> bool {
        let [to, from] = [converted, operand].map(|id| self.checked.exprs[id].ty.integer());
        to == Some(Basic::Bool) || to.zip(from).is_some_and(|(to, from)| to.size() >= from.size())
    }
}
