//! Library functions that allocate, spelled out with the allocators that engines track, so that their blocks
//! are checked like any other.

use super::Checker;
use super::tree::{Expr, ExprId, ExprKind};
use super::types::{Basic, Type};
use crate::Pos;
use crate::error::Result;
use crate::parse::ast::{Ast, Item};
use crate::scalar::BinaryOperator::{Add, GreaterThan, Multiply};

/// Whether the unit gives one of their names to a function of its own.
pub(super) fn is_redefined(ast: &Ast) -> bool {
    let name =
        |item: &Item| if let Item::Function(function) = item { function.declarator.name } else { None };
    ast.items
        .iter()
        .filter_map(name)
        .any(|name| matches!(&*ast.names[name], "strdup" | "strndup" | "reallocarray"))
}

impl Checker<'_> {
    /// Any other call stays as it is.
    pub(super) fn tracked_allocation(&mut self, call: ExprId) -> Result<ExprId> {
        let Expr { kind: ExprKind::Call(callee, ref arguments), ty, pos } = self.unit.exprs[call] else {
            return Ok(call);
        };
        let takes_pointer = arguments.first().is_some_and(|&first| self.type_of(first).is_pointer());
        if self.has_own_allocator || !ty.is_pointer() || !takes_pointer {
            return Ok(call);
        }
        let name = self.unit.called_function(callee).and_then(|id| self.unit.objects[id].name.as_deref());
        let block = match (name, &arguments[..]) {
            (Some("strdup"), &[text]) => self.duplicate(text, None, pos)?,
            (Some("strndup"), &[text, bound]) => self.duplicate(text, Some(bound), pos)?,
            (Some("reallocarray"), &[block, count, size]) => self.resize_array(block, [count, size], pos)?,
            _ => return Ok(call),
        };
        Ok(self.convert(block, ty))
    }

    fn duplicate(&mut self, text: ExprId, bound: Option<ExprId>, pos: Pos) -> Result<ExprId> {
        self.with_saved(text, |checker, text| {
            let len = match bound {
                Some(bound) => checker.call_library("strnlen", vec![text, bound], pos)?,
                None => checker.call_library("strlen", vec![text], pos)?,
            };
            checker.with_saved(len, |checker, len| {
                let one = checker.integer(1, Basic::UnsignedLong, pos);
                let size = checker.binary(Add, len, one, pos)?;
                let block = checker.call_library("calloc", vec![size, one], pos)?;
                checker.with_saved(block, |checker, block| {
                    let filled = checker.call_library("memcpy", vec![block, text, len], pos)?;
                    checker.conditional(block, filled, block, pos)
                })
            })
        })
    }

    /// A size that overflows becomes the greatest one, which `realloc` refuses.
    fn resize_array(&mut self, block: ExprId, factors: [ExprId; 2], pos: Pos) -> Result<ExprId> {
        let [count, size] = factors.map(|factor| self.convert_as_if_assigned(factor, Type::SIZE));
        let count = self.convert(count?, Basic::UnsignedInt128.into());
        let exact = self.binary(Multiply, count, size?, pos)?;
        let size = self.with_saved(exact, |checker, exact| {
            let most = checker.integer(u128::MAX, Basic::UnsignedLong, pos);
            let overflows = checker.binary(GreaterThan, exact, most, pos)?;
            checker.conditional(overflows, most, exact, pos)
        })?;
        self.call_library("realloc", vec![block, size], pos)
    }
}
