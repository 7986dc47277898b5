//! Statements and control flow.

use rustc_hash::FxHashSet;

use super::body::{Body, Loop};
use super::constants;
use super::context::Binding;
use super::error::{Fallible, LowerErrorKind as Kind};
use crate::lower_ast::ast::{self, At, Case, Expr, Literal, Stmt, StmtKind};
use crate::{BlockId, Type};

impl<'a> Body<'a, '_> {
    /// Lowers a list of statements in a scope of its own.
    pub fn statements(&mut self, statements: &'a [Stmt]) -> Fallible<()> {
        self.scope(statements, |_| Ok(()))
    }

    /// The same, and then something more in that scope.
    pub fn scope<T>(
        &mut self,
        statements: &'a [Stmt],
        last: impl FnOnce(&mut Self) -> Fallible<T>,
    ) -> Fallible<T> {
        let (scope, visible) = (self.cx.scope.level(), self.builder.open_scope());
        for statement in statements {
            self.keep_open();
            self.statement(statement)?;
        }
        self.labels.latest = None;
        let lowered = last(self)?;
        self.cx.scope.return_to(scope);
        self.builder.close_scope(visible);
        Ok(lowered)
    }

    /// Gives dead code a block.
    pub fn keep_open(&mut self) {
        if self.builder.is_terminated() {
            let dead = self.builder.create_block("unreachable.cont");
            self.builder.switch_to_block(dead);
        }
    }

    fn statement(&mut self, statement: &'a Stmt) -> Fallible<()> {
        let at = statement.at;
        let label = self.labels.latest.take_if(|_| !matches!(statement.kind, StmtKind::Located { .. }));
        self.nested(statement, |body| match &statement.kind {
            StmtKind::Return(value) => body.return_statement(value.as_ref(), at),
            StmtKind::ConstDecl { name, ty, init } => body.constant_declaration(name, ty, init, at),
            StmtKind::VarDecl { name, ty, init } => body.variable_declaration(name, ty, init.as_ref(), at),
            StmtKind::Assign { name, value } => {
                let operand = body.operand(value)?;
                let slot = body.slot(name, at)?;
                body.assign(slot, operand, value, at)
            }
            StmtKind::Store { place, value } => {
                let place = body.place(place)?;
                let operand = body.operand(value)?;
                body.assign(place, operand, value, at)
            }
            StmtKind::VolatileStore { pointer, value } => body.volatile_store(pointer, value, at),
            StmtKind::ExprStmt(expr) => body.discard(expr),
            StmtKind::If { cond, then_body, else_body } => body.if_statement(cond, then_body, else_body, at),
            StmtKind::While { cond, body: repeated } => body.while_statement(label, cond, repeated, at),
            StmtKind::Break => body.jump(None, |inner| inner.exit, Kind::BreakOutsideLoop, at),
            StmtKind::Continue => body.jump(None, |inner| inner.condition, Kind::ContinueOutsideLoop, at),
            StmtKind::BreakLoop(name) => {
                body.jump(Some(name), |it| it.exit, Kind::NoSuchLoop(name.clone()), at)
            }
            StmtKind::ContinueLoop(name) => {
                body.jump(Some(name), |it| it.condition, Kind::NoSuchLoop(name.clone()), at)
            }
            StmtKind::Label(name) => body.label(name, at),
            StmtKind::Goto(name) => {
                body.goto(name, at);
                Ok(())
            }
            StmtKind::Trap(reason) => {
                body.emit(at).trap(&**reason);
                Ok(())
            }
            StmtKind::Switch { value, cases, default } => body.switch(value, cases, default, at),
            StmtKind::TailCall { callee, args } => body.tail_call(callee, args, at),
            StmtKind::Located { annotation, statement } => {
                body.located(annotation, at, |body| body.statement(statement))
            }
        })
    }

    fn return_statement(&mut self, expr: Option<&'a Expr>, at: At) -> Fallible<()> {
        let value = match (expr, self.return_type.clone()) {
            (None, Type::Void) => None,
            (None, ty) => return Err(self.cx.fault(at, Kind::MissingReturnValue(ty))),
            (Some(_), Type::Void) => return Err(self.cx.fault(at, Kind::ValueReturnedFromVoid)),
            (Some(expr), ty) => Some(self.typed_value("the returned value", expr, &ty)?),
        };
        self.emit(at).ret(value);
        Ok(())
    }

    fn constant_declaration(
        &mut self,
        name: &'a str,
        ty: &ast::Type,
        init: &'a Expr,
        at: At,
    ) -> Fallible<()> {
        let computed = constants::compute(self.cx, self.builder.module(), (ty, init), at)?;
        self.builder.set_location(computed.location);
        let id = self.builder.const_decl(name, computed.tree, computed.value.clone());
        self.cx.scope.insert(name, Binding::Constant(id, computed.value.into()));
        Ok(())
    }

    fn variable_declaration(
        &mut self,
        name: &'a str,
        ty: &ast::Type,
        init: Option<&'a Expr>,
        at: At,
    ) -> Fallible<()> {
        let declared = self.cx.ty(ty)?;
        self.cx.layout(&declared, ty.at)?;
        let Some(init) = init else {
            let slot = self.new_variable(name, (ty, declared), false, at);
            self.emit(at).uninit(slot.pointer, slot.align);
            return Ok(());
        };
        let operand = self.operand(init)?;
        self.cx.expect_type("the initialiser", init, &declared, self.type_of(operand))?;
        let slot = self.new_variable(name, (ty, declared), false, at);
        self.write(slot, operand, at)
    }

    fn volatile_store(&mut self, pointer: &'a Expr, value: &'a Expr, at: At) -> Fallible<()> {
        let (to, ty) = self.volatile_target(pointer)?;
        let value = self.typed_value("the assigned value", value, &ty)?;
        self.emit(at).volatile_store(value, to.pointer, to.align);
        Ok(())
    }

    fn if_statement(
        &mut self,
        cond: &'a Expr,
        then_body: &'a [Stmt],
        else_body: &'a [Stmt],
        at: At,
    ) -> Fallible<()> {
        let condition = self.typed_value("the condition", cond, &Type::Bool)?;
        let [yes, no, after] = ["if.then", "if.else", "if.cont"].map(|name| self.builder.create_block(name));
        self.emit(at).cbr(condition, yes, no);
        self.arm(yes, then_body, after, at)?;
        self.arm(no, else_body, after, at)?;
        self.builder.switch_to_block(after);
        Ok(())
    }

    fn while_statement(
        &mut self,
        label: Option<&'a str>,
        cond: &'a Expr,
        statements: &'a [Stmt],
        at: At,
    ) -> Fallible<()> {
        let [condition, turn, exit] =
            ["while.cond", "while.body", "while.exit"].map(|name| self.builder.create_block(name));
        self.emit(at).br(condition);
        self.builder.switch_to_block(condition);
        let goes_on = self.typed_value("the condition", cond, &Type::Bool)?;
        self.emit(at).cbr(goes_on, turn, exit);
        self.loops.push(Loop { label, condition, exit });
        self.arm(turn, statements, condition, at)?;
        self.loops.pop();
        self.builder.switch_to_block(exit);
        Ok(())
    }

    fn switch(&mut self, value: &'a Expr, cases: &'a [Case], default: &'a [Stmt], at: At) -> Fallible<()> {
        let value = self.integer("the value of a `Switch`", value)?;
        let (ty, mut keys, mut seen) =
            (self.builder.type_of(value).clone(), Vec::new(), FxHashSet::default());
        let arms: Vec<_> = cases.iter().map(|_| self.builder.create_block("switch.case")).collect();
        for (case, &arm) in cases.iter().zip(&arms) {
            for digits in &case.values {
                let literal = Literal::Int {
                    bits: ty.bits().unwrap_or(0),
                    signed: ty.is_signed(),
                    value: digits.clone(),
                };
                let key = self.cx.literal(&literal, case.at)?;
                if !seen.insert(key.bits()) {
                    return Err(self.cx.fault(case.at, Kind::DuplicateCase(digits.clone())));
                }
                keys.push((key, arm));
            }
        }
        let [other, after] = ["switch.default", "switch.cont"].map(|name| self.builder.create_block(name));
        self.emit(at).switch(value, other, keys);
        for (case, arm) in cases.iter().zip(arms) {
            self.arm(arm, &case.body, after, at)?;
        }
        self.arm(other, default, after, at)?;
        self.builder.switch_to_block(after);
        Ok(())
    }

    /// Lowers statements from `start` on, and then goes to `next` unless they leave by themselves.
    fn arm(&mut self, start: BlockId, statements: &'a [Stmt], next: BlockId, at: At) -> Fallible<()> {
        self.builder.switch_to_block(start);
        self.statements(statements)?;
        if !self.builder.is_terminated() {
            self.emit(at).br(next);
        }
        Ok(())
    }

    fn jump(
        &mut self,
        label: Option<&str>,
        target: fn(Loop) -> BlockId,
        stray: Kind,
        at: At,
    ) -> Fallible<()> {
        let found = self.loops.iter().rfind(|it| label.is_none() || it.label == label);
        let inner = *found.ok_or_else(|| self.cx.fault(at, stray))?;
        self.emit(at).br(target(inner));
        Ok(())
    }
}
