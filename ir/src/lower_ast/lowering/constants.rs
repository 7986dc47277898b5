//! The initialisers of `Global` and `ConstDecl`, which are computed now and kept as trees.

use super::context::{Binding, Context};
use super::error::{Fallible, LowerError, LowerErrorKind as Kind};
use crate::lower_ast::ast::{self, At, Expr, ExprKind};
use crate::lower_ast::node::with_stack;
use crate::{ConstNode, ConstOp, ConstTree, Constant, Location, ModuleBuilder, fold};

pub(super) struct Computed {
    pub tree: ConstTree,
    pub value: Constant,
    /// Mapped to the wrapper around the whole initialiser, if there is one.
    pub location: Location,
}

struct Evaluation<'a, 'c> {
    cx: &'c mut Context<'a>,
    module: &'c mut ModuleBuilder,
    tree: ConstTree,
    location: Location,
    /// The first zero divisor that counts. It waits until all names and types are checked.
    failure: Option<Box<LowerError>>,
}

/// Computes the constant that is declared at `at`.
pub(super) fn compute<'a>(
    cx: &mut Context<'a>,
    module: &mut ModuleBuilder,
    (ty, init): (&ast::Type, &'a Expr),
    at: At,
) -> Fallible<Computed> {
    let (declared, location) = (cx.ty(ty)?, cx.location(at));
    let mut evaluation = Evaluation { cx, module, tree: ConstTree::default(), location, failure: None };
    let value = evaluation.node(init, true)?;
    let Evaluation { mut tree, location, failure, .. } = evaluation;
    failure.map_or(Ok(()), Err)?;
    cx.expect_type("the initialiser", init, &declared, value.ty())?;
    tree.nodes.shrink_to_fit();
    Ok(Computed { tree, value, location })
}

impl<'a> Evaluation<'a, '_> {
    fn node(&mut self, expr: &'a Expr, is_whole: bool) -> Fallible<Constant> {
        self.cx.descend(expr.at)?;
        let value = with_stack(|| self.bare_node(expr, is_whole))?;
        self.cx.depth.nodes -= 1;
        Ok(value)
    }

    fn bare_node(&mut self, expr: &'a Expr, is_whole: bool) -> Fallible<Constant> {
        use ExprKind::*;
        let at = expr.at;
        let (leaf, value) = match &expr.kind {
            Lit(literal) => {
                let value = self.cx.literal(literal, at)?;
                (ConstNode::Literal(value.clone()), value)
            }
            Var(name) => match self.cx.variable(name, at)? {
                Binding::Constant(id, value) => (ConstNode::Value(*id), Constant::clone(value)),
                Binding::Global(id, value) => (ConstNode::Global(*id), Constant::clone(value)),
                Binding::Variable(_) => return Err(self.cx.fault(at, Kind::NonConstExpr)),
            },
            Binary { left, op, right } => return self.binary((*op).into(), left, right, at),
            Cmp { left, op, right } => return self.binary((*op).into(), left, right, at),
            BitNot(operand) => return self.unary(ConstOp::BitNot, operand, at),
            Neg(operand) => return self.unary(ConstOp::Neg, operand, at),
            Located { annotation, expression } => {
                let wrapper = self.cx.begin_wrapper(annotation, at)?;
                self.cx.origins.record(wrapper, self.module);
                if is_whole {
                    self.location.origin = Some(wrapper.provisional);
                }
                let outer = self.cx.wrapper.replace(wrapper);
                let value = self.node(expression, false);
                self.cx.wrapper = outer;
                return value;
            }
            FunctionRef(_)
            | NullFunction(_)
            | Call { .. }
            | Cast { .. }
            | Struct { .. }
            | Array { .. }
            | Field { .. }
            | Index { .. }
            | PointerOffset { .. }
            | AddressOf(_)
            | Deref(_)
            | VolatileLoad(_) => return Err(self.cx.fault(at, Kind::NonConstExpr)),
        };
        self.tree.nodes.push(leaf);
        Ok(value)
    }

    fn unary(&mut self, op: ConstOp, operand: &'a Expr, at: At) -> Fallible<Constant> {
        let operand = self.node(operand, false)?;
        self.cx.operator_type(op, operand.ty(), operand.ty(), at)?;
        self.tree.nodes.push(ConstNode::Op(op));
        fold::unary(op, &operand).map_err(|cause| self.cx.fault(at, Kind::ConstantEvaluation(cause)))
    }

    fn binary(&mut self, op: ConstOp, left: &'a Expr, right: &'a Expr, at: At) -> Fallible<Constant> {
        let left = self.node(left, false)?;
        let was_sound = self.failure.is_none();
        let right = self.node(right, false)?;
        self.cx.operator_type(op, left.ty(), right.ty(), at)?;
        if was_sound && matches!((op, left.bits()), (ConstOp::LogicalAnd, 0) | (ConstOp::LogicalOr, 1)) {
            self.failure = None;
        }
        self.tree.nodes.push(ConstNode::Op(op));
        Ok(fold::binary(op, &left, &right).unwrap_or_else(|cause| {
            self.failure.get_or_insert_with(|| self.cx.fault(at, Kind::ConstantEvaluation(cause)));
            left
        }))
    }
}
