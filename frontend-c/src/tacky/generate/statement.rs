//! Statements.

use super::*;

use crate::check::tree::{BlockId, LabelId, Loop, Statement, StatementKind};
use crate::support::ensure_stack;

/// A longer `case` range is tested by a comparison, and not value by value.
const MAX_LISTED_RANGE: u128 = 255;

/// What is done when a variable's scope ends.
#[derive(Clone, Copy)]
pub(super) enum Cleanup {
    /// Ends the variable-length array that this variable points to.
    Release(VariableId),
    Call(ExprId),
}

/// The checker's labels keep their numbers.
fn label_of(id: LabelId) -> Label {
    Label::from_raw(id.raw())
}

impl Generator<'_, '_> {
    pub(super) fn block(&mut self, id: BlockId) -> Result<()> {
        self.block_then(id, |_| Ok(()))
    }

    /// Emits a block, and something more before its scope ends.
    pub(super) fn block_then<T>(
        &mut self,
        id: BlockId,
        last: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (outer, statements) = (self.cleanups.len(), &self.checked.blocks[id]);
        let (start, parent) = (self.body.instructions.len(), self.scope);
        if id != self.function.body {
            self.scope = Some(self.scopes.len());
            self.scopes.push(lifetimes::Scope { parent, instructions: start..start, locals: Vec::new() });
        }
        ensure_stack(|| statements.iter().try_for_each(|statement| self.statement(statement)))?;
        let result = last(self)?;
        if let Some(last) = statements.last() {
            self.run_cleanups(outer, last.pos)?;
        }
        self.cleanups.truncate(outer);
        if let Some(scope) = std::mem::replace(&mut self.scope, parent) {
            self.scopes[scope].instructions.end = self.body.instructions.len();
            self.note_scope(statements, start);
        }
        Ok(result)
    }

    /// Notes for debuggers that what the statements declare is known from the instruction `start` to here.
    fn note_scope(&mut self, statements: &[Statement], start: usize) {
        for statement in statements {
            if let StatementKind::Declare(object, _) | StatementKind::Allocate(object, _) = statement.kind
                && let Some(&variable) = self.variables.get(&object)
                && let Home::Frame(slot) = &mut self.body.variables[variable].home
            {
                slot.scope = Some(start..self.body.instructions.len());
            }
        }
    }

    /// Leaves the scopes of all cleanups but the first `kept`.
    fn run_cleanups(&mut self, kept: usize, pos: Pos) -> Result<()> {
        (kept..self.cleanups.len()).rev().try_for_each(|position| match self.cleanups[position] {
            Cleanup::Call(call) => self.effects(call),
            Cleanup::Release(array) => {
                self.emit(Instruction::Release(Value::Var(array, pos)), pos);
                Ok(())
            }
        })
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        let pos = statement.pos;
        match statement.kind {
            StatementKind::Expr(value) => self.effects(value)?,
            StatementKind::Declare(object, Some(ref initializer)) => {
                _ = self.initialize(object, initializer, pos)?
            }
            StatementKind::Declare(object, None) => {
                let variable = self.variable(object, pos)?;
                if self.may_repeat {
                    self.emit(Instruction::Uninitialize(variable), pos);
                }
            }
            StatementKind::Allocate(object, size) => {
                let align = self.symbols.layouts.object_align(&self.checked.objects[object]);
                let (size, variable) = (self.value(size)?, self.variable(object, pos)?);
                self.emit(Instruction::Allocate(size, align, variable), pos);
                self.cleanups.push(Cleanup::Release(variable));
            }
            StatementKind::Cleanup(call) => self.cleanups.push(Cleanup::Call(call)),
            StatementKind::Block(block) => self.block(block)?,
            StatementKind::If(condition, then, otherwise) => {
                let mut end = self.label();
                self.branch(condition, false, end)?;
                self.block(then)?;
                if let Some(otherwise) = otherwise {
                    let second = std::mem::replace(&mut end, self.label());
                    self.emit(Instruction::Jump(end), pos);
                    self.emit(Instruction::Label(second), pos);
                    self.block(otherwise)?;
                }
                self.emit(Instruction::Label(end), pos);
            }
            StatementKind::Loop(ref repeated) => self.loop_statement(repeated, pos)?,
            StatementKind::Switch(ref switch) => self.switch(switch, pos)?,
            StatementKind::Label(label) => self.emit(Instruction::Label(label_of(label)), pos),
            StatementKind::Goto(label) => {
                self.run_cleanups(self.function.labels[label].cleanups.unwrap_or(0), pos)?;
                self.emit(Instruction::Jump(label_of(label)), pos);
            }
            StatementKind::ComputedGoto(target) => self.computed_goto(target, pos)?,
            StatementKind::Return(value) => {
                let mut value = value.map(|value| self.value(value)).transpose()?;
                if self.cleanups.iter().any(|cleanup| matches!(cleanup, Cleanup::Call(_))) {
                    value = value.map(|value| self.snapshot(value));
                    self.run_cleanups(0, pos)?;
                }
                self.emit(Instruction::Return(value), pos);
            }
        }
        Ok(())
    }

    fn loop_statement(&mut self, repeated: &Loop, pos: Pos) -> Result<()> {
        let outer = std::mem::replace(&mut self.may_repeat, true);
        let start = self.label();
        self.emit(Instruction::Label(start), pos);
        if let Some(condition) = repeated.condition.filter(|_| repeated.tests_first) {
            self.branch(condition, false, label_of(repeated.end))?;
        }
        self.block(repeated.body)?;
        self.emit(Instruction::Label(label_of(repeated.next)), pos);
        if let Some(step) = repeated.step {
            self.effects(step)?;
        }
        match repeated.condition.filter(|_| !repeated.tests_first) {
            Some(condition) => self.branch(condition, true, start)?,
            None => self.emit(Instruction::Jump(start), pos),
        }
        self.emit(Instruction::Label(label_of(repeated.end)), pos);
        self.may_repeat = outer;
        Ok(())
    }

    fn switch(&mut self, switch: &tree::Switch, pos: Pos) -> Result<()> {
        let value = self.value(switch.value)?;
        let mut cases = Vec::with_capacity(switch.cases.len());
        for &(first, last, label) in &switch.cases {
            let (ty, unsigned) = (first.ty(), Scalar::unsigned(first.ty().size().into()));
            let more = Constant::new(unsigned, last.bits().wrapping_sub(first.bits()));
            if more.bits() <= MAX_LISTED_RANGE {
                let keys = (0..=more.bits()).map(|step| Constant::new(ty, first.bits().wrapping_add(step)));
                cases.extend(keys.map(|key| (key, label_of(label))));
                continue;
            }
            let above = self.binary(BinaryOperator::Subtract, value, Value::Constant(first), ty, pos);
            let above = self.convert_scalar(above, unsigned, pos);
            let is_inside =
                self.binary(BinaryOperator::LessOrEqual, above, Value::Constant(more), Scalar::I32, pos);
            self.emit(Instruction::JumpIfNotZero(is_inside, label_of(label)), pos);
        }
        self.emit(Instruction::Switch(value, cases, label_of(switch.default)), pos);
        self.block(switch.body)?;
        self.emit(Instruction::Label(label_of(switch.end)), pos);
        Ok(())
    }

    fn computed_goto(&mut self, number: ExprId, pos: Pos) -> Result<()> {
        let number = self.value(number)?;
        let taken = self.function.labels.iter().filter(|(_, label)| label.is_address_taken);
        let cases =
            taken.map(|(id, _)| (Constant::new(Scalar::U64, id.raw().into()), label_of(id))).collect();
        let stray = self.label();
        self.emit(Instruction::Switch(number, cases, stray), pos);
        self.emit(Instruction::Label(stray), pos);
        self.emit(Instruction::Trap("the target of this goto is not a label of the function"), pos);
        Ok(())
    }
}
