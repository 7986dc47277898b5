//! Statements and control flow.

use super::body::{Body, Loop};
use super::constants;
use super::context::Binding;
use super::error::{Fallible, LowerErrorKind as Kind};
use crate::lower_ast::ast::{self, At, Expr, Stmt, StmtKind};
use crate::{BlockId, Type};

impl<'a> Body<'a, '_> {
    /// Lowers a list of statements in a scope of its own.
    pub fn statements(&mut self, statements: &'a [Stmt]) -> Fallible<()> {
        let (scope, visible) = (self.cx.scope.level(), self.builder.open_scope());
        for statement in statements {
            if self.builder.is_terminated() {
                let dead = self.builder.create_block("unreachable.cont");
                self.builder.switch_to_block(dead);
            }
            self.statement(statement)?;
        }
        self.cx.scope.return_to(scope);
        self.builder.close_scope(visible);
        Ok(())
    }

    fn statement(&mut self, statement: &'a Stmt) -> Fallible<()> {
        let at = statement.at;
        self.nested(at, |body| match &statement.kind {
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
            StmtKind::While { cond, body: repeated } => body.while_statement(cond, repeated, at),
            StmtKind::Break => body.jump(|inner| inner.exit, Kind::BreakOutsideLoop, at),
            StmtKind::Continue => body.jump(|inner| inner.condition, Kind::ContinueOutsideLoop, at),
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

    fn while_statement(&mut self, cond: &'a Expr, statements: &'a [Stmt], at: At) -> Fallible<()> {
        let [condition, turn, exit] =
            ["while.cond", "while.body", "while.exit"].map(|name| self.builder.create_block(name));
        self.emit(at).br(condition);
        self.builder.switch_to_block(condition);
        let goes_on = self.typed_value("the condition", cond, &Type::Bool)?;
        self.emit(at).cbr(goes_on, turn, exit);
        let outer = self.innermost_loop.replace(Loop { condition, exit });
        self.arm(turn, statements, condition, at)?;
        self.innermost_loop = outer;
        self.builder.switch_to_block(exit);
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

    fn jump(&mut self, target: fn(Loop) -> BlockId, stray: Kind, at: At) -> Fallible<()> {
        let inner = self.innermost_loop.ok_or_else(|| self.cx.fault(at, stray))?;
        self.emit(at).br(target(inner));
        Ok(())
    }
}
