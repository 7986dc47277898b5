//! Statements. `break`, `continue` and `case` become jumps and labels here.

use std::cmp::Ordering;

use super::Checker;
use super::tree::*;
use super::types::{Basic, Type};
use crate::Pos;
use crate::dialect::Standard;
use crate::error::{Result, fail};
use crate::parse::ast::{self, StatementKind as Written};
use crate::scalar::{BinaryOperator, Constant, Scalar};
use crate::support::ensure_stack;

/// The labels of a `switch` whose body is being checked.
pub(super) struct Cases {
    ty: Scalar,
    ranges: Vec<(Constant, Constant, LabelId)>,
    default: Option<LabelId>,
    cleanups: usize,
}

impl Checker<'_> {
    /// Collects statements in a scope of their own.
    pub(super) fn block(
        &mut self,
        fill: impl FnOnce(&mut Self, &mut Vec<Statement>) -> Result<()>,
    ) -> Result<BlockId> {
        let mut statements = Vec::new();
        ensure_stack(|| self.scoped(|checker| fill(checker, &mut statements)))?;
        Ok(self.unit.blocks.push(statements))
    }

    pub(super) fn statements(&mut self, ids: &[ast::StatementId], out: &mut Vec<Statement>) -> Result<()> {
        ids.iter().try_for_each(|&id| self.statement(id, out))
    }

    fn substatement(&mut self, id: ast::StatementId) -> Result<BlockId> {
        self.block(|checker, out| match &checker.ast.statements[id].kind {
            Written::Block(statements) => checker.statements(statements, out),
            _ => checker.statement(id, out),
        })
    }

    fn statement(&mut self, id: ast::StatementId, out: &mut Vec<Statement>) -> Result<()> {
        let ast::Statement { ref kind, pos } = self.ast.statements[id];
        let kind = match *kind {
            Written::Empty => return Ok(()),
            Written::Expr(value) => StatementKind::Expr(self.value(value)?),
            Written::Declaration(ref declaration) => return self.declaration(declaration, out),
            Written::LocalLabels(ref names) => {
                for name in names {
                    let spelling = self.ast.names[name.name].clone();
                    let label = self.context(pos)?.add_label(Some(spelling), name.pos);
                    self.local_labels.bind(name.name, label);
                }
                return Ok(());
            }
            Written::Block(_) => StatementKind::Block(self.substatement(id)?),
            Written::If(condition, then, otherwise) => self.scoped(|checker| {
                let (condition, then) = (checker.condition(condition)?, checker.substatement(then)?);
                Ok(StatementKind::If(
                    condition,
                    then,
                    otherwise.map(|id| checker.substatement(id)).transpose()?,
                ))
            })?,
            Written::While(condition, body) => {
                self.scoped(|checker| checker.loop_statement(Some(condition), true, None, body, pos))?
            }
            Written::DoWhile(body, condition) => {
                self.scoped(|checker| checker.loop_statement(Some(condition), false, None, body, pos))?
            }
            Written::For { start, condition, step, body } => {
                StatementKind::Block(self.block(|checker, out| {
                    checker.for_start(start, out)?;
                    out.push(Statement {
                        kind: checker.loop_statement(condition, true, step, body, pos)?,
                        pos,
                    });
                    Ok(())
                })?)
            }
            Written::Switch(value, body) => self.scoped(|checker| checker.switch(value, body, pos))?,
            Written::Labelled(ref labels, statement) => {
                self.labels(labels, out)?;
                return ensure_stack(|| self.statement(statement, out));
            }
            Written::Goto(name) => {
                let label = self.named_label(name)?;
                let context = self.context(pos)?;
                context.jumps.push((label, context.cleanups, name.pos));
                StatementKind::Goto(label)
            }
            Written::ComputedGoto(target) => {
                let (target, ty) = (self.value(target)?, self.unit.types.pointer_to(Type::VOID));
                let target = self.without_qualified_pointee(target);
                let (target, table) = (self.convert_as_if_assigned(target, ty)?, self.label_table(pos)?);
                // Unlike casts to integers, a difference of pointers reveals neither.
                let bytes = self.unit.types.pointer_to(Basic::Char.into());
                let (target, table) = (self.convert(target, bytes), self.convert(table, bytes));
                let number = self.binary(BinaryOperator::Subtract, target, table, pos)?;
                StatementKind::ComputedGoto(self.convert(number, Type::SIZE))
            }
            Written::Break => match self.context(pos)?.break_target {
                Some(label) => StatementKind::Goto(label),
                None => fail!(pos, "`break` is not inside a loop or `switch`"),
            },
            Written::Continue => match self.context(pos)?.continue_target {
                Some(label) => StatementKind::Goto(label),
                None => fail!(pos, "`continue` is not inside a loop"),
            },
            Written::Return(value) => StatementKind::Return(self.returned(value, pos, out)?),
            Written::EmptyAssembly(ref written) => return self.empty_assembly(written, pos, out),
            Written::Assembly => {
                StatementKind::Expr(self.add(ExprKind::Unsupported("inline assembly"), Type::VOID, pos))
            }
        };
        out.push(Statement { kind, pos });
        Ok(())
    }

    fn returned(
        &mut self,
        value: Option<ast::ExprId>,
        pos: Pos,
        out: &mut Vec<Statement>,
    ) -> Result<Option<ExprId>> {
        let result = self.context(pos)?.result;
        match (value.map(|value| self.value(value)).transpose()?, result.is_void()) {
            (None, true) => {}
            (None, false) => {
                self.ast.dialect.only_in(Standard::C90, pos, || "this `return` needs a value")?
            }
            (Some(value), false) => return self.convert_as_if_assigned(value, result).map(Some),
            (Some(value), true) => {
                self.ast.dialect.extension(pos, || "a `void` function cannot return a value")?;
                out.push(Statement { kind: StatementKind::Expr(value), pos });
            }
        }
        Ok(None)
    }

    fn for_start(&mut self, start: ast::StatementId, out: &mut Vec<Statement>) -> Result<()> {
        use ast::StorageClass::{Extern, Static, Typedef};
        if let Written::Declaration(ast::Declaration::Names(specifiers, _)) = self.ast.statements[start].kind
            && let ast::Specifiers { storage: Some(Extern | Static | Typedef), pos, .. } =
                self.ast.specifiers[specifiers]
        {
            fail!(pos, "a `for` loop can declare only automatic variables");
        }
        self.statement(start, out)
    }

    fn loop_statement(
        &mut self,
        condition: Option<ast::ExprId>,
        tests_first: bool,
        step: Option<ast::ExprId>,
        body: ast::StatementId,
        pos: Pos,
    ) -> Result<StatementKind> {
        let test = |is_due: bool, checker: &mut Self| {
            condition.filter(|_| is_due).map(|it| checker.condition(it)).transpose()
        };
        let before = test(tests_first, self)?;
        let step = step.map(|step| self.value(step)).transpose()?;
        let context = self.context(pos)?;
        let (next, end) = (context.add_label(None, pos), context.add_label(None, pos));
        let outer = (context.continue_target.replace(next), context.break_target.replace(end));
        let body = self.substatement(body)?;
        let context = self.context(pos)?;
        (context.continue_target, context.break_target) = outer;
        let condition = before.or(test(!tests_first, self)?);
        Ok(StatementKind::Loop(Loop { condition, tests_first, step, body, next, end }))
    }

    fn switch(&mut self, value: ast::ExprId, body: ast::StatementId, pos: Pos) -> Result<StatementKind> {
        let value = self.integer_value(value, "the value of a `switch`")?;
        let value = self.promote(value);
        let ty = self.unit.types.scalar(self.type_of(value)).unwrap_or(Scalar::I32);
        let context = self.context(pos)?;
        let end = context.add_label(None, pos);
        let outer = context.break_target.replace(end);
        context.switches.push(Cases { ty, ranges: Vec::new(), default: None, cleanups: context.cleanups });
        let body = self.substatement(body)?;
        let context = self.context(pos)?;
        context.break_target = outer;
        let Cases { ranges: mut cases, default, .. } = context.switches.pop().expect("it was pushed above");
        cases.retain(|(first, last, _)| first.order(*last) != Some(Ordering::Greater));
        cases.sort_by(|left, right| left.0.order(right.0).unwrap_or(Ordering::Equal));
        if let Some(pair) = cases.windows(2).find(|pair| pair[0].1.order(pair[1].0) != Some(Ordering::Less)) {
            fail!(context.labels[pair[0].2.max(pair[1].2)].pos, "there are two cases for {}", pair[1].0);
        }
        let default = default.unwrap_or(end);
        Ok(StatementKind::Switch(Box::new(Switch { value, cases, default, body, end })))
    }

    fn labels(&mut self, labels: &[(ast::Label, Pos)], out: &mut Vec<Statement>) -> Result<()> {
        for &(label, pos) in labels {
            let label = match label {
                ast::Label::Named(name) => self.define_label(name)?,
                ast::Label::Default => self.case(None, pos)?,
                ast::Label::Case(first, last) => {
                    let first = self.integer_constant(first, "a case")?;
                    let last = last.map_or(Ok(first), |last| self.integer_constant(last, "a case"))?;
                    self.case(Some([first, last]), pos)?
                }
            };
            out.push(Statement { kind: StatementKind::Label(label), pos });
        }
        Ok(())
    }

    fn define_label(&mut self, name: ast::Identifier) -> Result<LabelId> {
        let label = self.named_label(name)?;
        let context = self.context(name.pos)?;
        if context.labels[label].cleanups.replace(context.cleanups).is_some() {
            fail!(name.pos, "the label `{}` is defined twice", self.ast.names[name.name]);
        }
        Ok(label)
    }

    /// Adds a range of values, or else the default, to the innermost `switch`.
    fn case(&mut self, range: Option<[Constant; 2]>, pos: Pos) -> Result<LabelId> {
        let context = self.context(pos)?;
        let label = context.add_label(None, pos);
        let Some(cases) = context.switches.last_mut() else {
            fail!(pos, "this label is not inside a `switch`")
        };
        context.jumps.push((label, cases.cleanups, pos));
        match range.map(|range| range.map(|value| Constant::new(cases.ty, value.integer() as u128))) {
            Some([first, last]) => cases.ranges.push((first, last, label)),
            None if cases.default.is_some() => fail!(pos, "this `switch` has two defaults"),
            None => cases.default = Some(label),
        }
        Ok(label)
    }

    /// `({ ... })`, whose value is that of its last statement.
    pub(super) fn statement_expression(
        &mut self,
        statements: &[ast::StatementId],
        pos: Pos,
    ) -> Result<ExprId> {
        self.context(pos)?;
        let outer = std::mem::replace(&mut self.in_static_initializer, false);
        let mut result = None;
        let block = self.block(|checker, out| {
            let Some((&(mut last), before)) = statements.split_last() else { return Ok(()) };
            checker.statements(before, out)?;
            if let Written::Labelled(labels, statement) = &checker.ast.statements[last].kind {
                checker.labels(labels, out)?;
                last = *statement;
            }
            match checker.ast.statements[last].kind {
                Written::Expr(value) => checker.value(value).map(|value| result = Some(value)),
                _ => checker.statement(last, out),
            }
        })?;
        self.in_static_initializer = outer;
        let ty = result.map_or(Type::VOID, |value| self.type_of(value).unqualified());
        Ok(self.add(ExprKind::Statements(block, result), ty, pos))
    }
}
