//! An `asm` statement that computes nothing, which programs use to wait or to keep an order.

use super::Checker;
use super::tree::{ExprId, ExprKind, Statement, StatementKind};
use super::types::{Basic, Type};
use crate::Pos;
use crate::error::{Result, fail};
use crate::parse::ast::{AssemblyOperand, EmptyAssembly};

impl Checker<'_> {
    /// Evaluates the operands. An output keeps its value, or takes that of the input that is tied to it.
    pub(super) fn empty_assembly(
        &mut self,
        written: &EmptyAssembly,
        pos: Pos,
        out: &mut Vec<Statement>,
    ) -> Result<()> {
        let mut outputs = Vec::new();
        for output in &written.outputs {
            let target = self.expression(output.value)?;
            if !self.unit.is_lvalue(target) {
                fail!(self.pos_of(target), "the output of an `asm` statement must be an lvalue");
            }
            outputs.push(Some(target));
        }
        let (mut effects, mut ties) = (Vec::new(), Vec::new());
        for input in &written.inputs {
            match self.tied_output(input, written).and_then(|position| outputs.get_mut(position)?.take()) {
                Some(target) => ties.push((target, self.value(input.value)?)),
                None => effects.extend(self.expression(input.value).map(|it| self.without_reading(it))?),
            }
        }
        effects.extend(outputs.into_iter().flatten().filter_map(|target| self.without_reading(target)));
        if !ties.is_empty() {
            effects.push(self.assign_together(&ties, pos)?);
        }
        effects.extend(written.fence.map(|ordering| self.add(ExprKind::Fence(ordering), Type::VOID, pos)));
        out.extend(effects.into_iter().map(|effect| Statement { kind: StatementKind::Expr(effect), pos }));
        Ok(())
    }

    /// The position of the output that an input's constraint names, as `0` or `[name]`.
    fn tied_output(&self, input: &AssemblyOperand, written: &EmptyAssembly) -> Option<usize> {
        let Some(wanted) = input.constraint.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) else {
            return input.constraint.parse().ok();
        };
        written
            .outputs
            .iter()
            .position(|output| output.name.is_some_and(|name| *self.ast.names[name] == *wanted))
    }

    /// What must be evaluated of an operand whose value nothing uses.
    fn without_reading(&mut self, operand: ExprId) -> Option<ExprId> {
        if matches!(self.unit.exprs[operand].kind, ExprKind::Object(_)) {
            return None;
        } else if !self.unit.is_lvalue(operand) {
            return Some(operand);
        }
        let ty = self.unit.types.pointer_to(self.type_of(operand));
        Some(self.add(ExprKind::AddressOf(operand), ty, self.pos_of(operand)))
    }

    /// Reads every value before it writes any target. A register keeps its bits, whatever the two types.
    fn assign_together(&mut self, ties: &[(ExprId, ExprId)], pos: Pos) -> Result<ExprId> {
        let mut whole = self.integer(0, Basic::Int, pos);
        for &(target, value) in ties {
            let (to, from) = (self.type_of(target).unqualified(), self.type_of(value));
            let is_word = |ty: Type| ty.is_integer() || ty.is_pointer();
            if to.kind != from.kind && !(is_word(to) && is_word(from)) {
                return Ok(self.add(
                    ExprKind::Unsupported("`asm` operands that are tied across types"),
                    Type::VOID,
                    pos,
                ));
            }
            let saved = self.saved(value);
            let converted = self.convert(saved, to);
            let assignment = self.assign(target, converted, pos)?;
            whole = self.comma(whole, assignment);
        }
        let assignments = self.convert(whole, Type::VOID);
        Ok(ties
            .iter()
            .fold(assignments, |rest, &(_, value)| self.add(ExprKind::Let(value, rest), Type::VOID, pos)))
    }
}
