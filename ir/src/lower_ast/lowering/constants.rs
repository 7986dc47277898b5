//! The initialisers of `Global` and `ConstDecl`, which are computed now and kept as trees.

use super::context::{Binding, Context};
use super::error::{Fallible, LowerError, LowerErrorKind as Kind};
use super::operators;
use crate::lower_ast::ast::{self, At, CastKind, Expr, ExprKind};
use crate::lower_ast::node::with_stack;
use crate::{ConstNode, ConstOp, ConstTree, Constant, Location, ModuleBuilder, Type, fold};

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

/// Computes a constant expression of any type.
pub(super) fn value<'a>(
    cx: &mut Context<'a>,
    module: &mut ModuleBuilder,
    expr: &'a Expr,
) -> Fallible<Constant> {
    let mut evaluation =
        Evaluation { cx, module, tree: ConstTree::default(), location: Location::default(), failure: None };
    let value = evaluation.node(expr, false)?;
    evaluation.failure.map_or(Ok(value), Err)
}

impl<'a> Evaluation<'a, '_> {
    fn node(&mut self, expr: &'a Expr, is_whole: bool) -> Fallible<Constant> {
        self.cx.descend(expr)?;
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
                // A `Goto` may pass its declaration.
                Binding::Constant(_, value) if self.cx.native => {
                    (ConstNode::Literal(Constant::clone(value)), Constant::clone(value))
                }
                Binding::Constant(id, value) => (ConstNode::Value(*id), Constant::clone(value)),
                Binding::Global(id, value) => (ConstNode::Global(*id), Constant::clone(value)),
                Binding::Variable(_) | Binding::Storage(_) => {
                    return Err(self.cx.fault(at, Kind::NonConstExpr));
                }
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
            Cast { .. } | SizeOf(_) | Not(_) | Conditional { .. } if self.cx.native => {
                let start = self.tree.nodes.len();
                let value = self.without_operator(expr)?;
                self.tree.nodes.truncate(start);
                (ConstNode::Literal(value.clone()), value)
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
            | VolatileLoad(_)
            | Null(_)
            | Text(_)
            | Bytes(_)
            | SizeOf(_)
            | Not(_)
            | Conditional { .. }
            | Intrinsic { .. }
            | Atomic { .. }
            | Try { .. }
            | TrapReason
            | Block { .. }
            | Unaligned(_) => return Err(self.cx.fault(at, Kind::NonConstExpr)),
        };
        self.tree.nodes.push(leaf);
        Ok(value)
    }

    /// A node for which trees have no operator, and that so becomes a literal.
    fn without_operator(&mut self, expr: &'a Expr) -> Fallible<Constant> {
        match &expr.kind {
            ExprKind::SizeOf(ty) => self.cx.size_of(ty).map(Constant::from),
            ExprKind::Not(operand) => {
                self.truth("the operand of `Not`", operand).map(|holds| (!holds).into())
            }
            ExprKind::Conditional { cond, then, otherwise } => {
                let holds = self.truth("the condition", cond)?;
                let (yes, no) = (self.arm(then, holds)?, self.arm(otherwise, !holds)?);
                self.cx.expect_type("the other side", otherwise, yes.ty(), no.ty())?;
                Ok(if holds { yes } else { no })
            }
            ExprKind::Cast { value, ty, kind } => {
                let (to, value) = (self.cx.ty(ty)?, self.node(value, false)?);
                operators::conversion(*kind, value.ty(), &to)
                    .map_err(|cause| self.cx.fault(expr.at, cause))?;
                let same_bits = Constant::from_bits(to.clone(), value.bits())
                    .ok_or_else(|| self.cx.fault(expr.at, Kind::NonConstExpr))?;
                Ok(match kind {
                    CastKind::Bits => same_bits,
                    _ => fold::convert(&value, &to, *kind == CastKind::Checked)
                        .unwrap_or_else(|cause| self.fail(cause, same_bits, expr.at)),
                })
            }
            _ => Err(self.cx.fault(expr.at, Kind::NonConstExpr)),
        }
    }

    fn truth(&mut self, role: &'static str, expr: &'a Expr) -> Fallible<bool> {
        let value = self.node(expr, false)?;
        self.cx.expect_type(role, expr, &Type::Bool, value.ty()).map(|()| value.bits() != 0)
    }

    /// A failure in a side that is not chosen does not count.
    fn arm(&mut self, expr: &'a Expr, is_chosen: bool) -> Fallible<Constant> {
        let was_sound = self.failure.is_none();
        let value = self.node(expr, false)?;
        self.failure.take_if(|_| was_sound && !is_chosen);
        Ok(value)
    }

    /// Notes a failure, and gives the stand-in to go on with.
    fn fail(&mut self, cause: fold::FoldError, stand_in: Constant, at: At) -> Constant {
        self.failure.get_or_insert_with(|| self.cx.fault(at, Kind::ConstantEvaluation(cause)));
        stand_in
    }

    fn unary(&mut self, op: ConstOp, operand: &'a Expr, at: At) -> Fallible<Constant> {
        let operand = self.node(operand, false)?;
        self.cx.operator_type(op, operand.ty(), operand.ty(), at)?;
        self.tree.nodes.push(ConstNode::Op(op));
        fold::unary(op, &operand).map_err(|cause| self.cx.fault(at, Kind::ConstantEvaluation(cause)))
    }

    fn binary(&mut self, op: ConstOp, left: &'a Expr, right: &'a Expr, at: At) -> Fallible<Constant> {
        let left = self.node(left, false)?;
        let is_decided = matches!((op, left.bits()), (ConstOp::LogicalAnd, 0) | (ConstOp::LogicalOr, 1));
        let right = self.arm(right, !is_decided)?;
        self.cx.operator_type(op, left.ty(), right.ty(), at)?;
        self.tree.nodes.push(ConstNode::Op(op));
        Ok(fold::binary(op, &left, &right).unwrap_or_else(|cause| self.fail(cause, left, at)))
    }
}
