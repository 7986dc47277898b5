//! Expressions that hold control flow.

use super::body::Body;
use super::error::{Fallible, LowerErrorKind as Kind};
use super::expressions::Use;
use super::memory::Operand;
use crate::lower_ast::ast::{At, Expr, Stmt};
use crate::{Access, BlockId, Type, ValueId};

/// Where the sides of a choice meet.
pub(super) struct Join {
    after: BlockId,
    purpose: Use,
    /// Known from the first side that has a value.
    ty: Option<Type>,
    /// The values of scalars, and where an aggregate is put.
    inputs: Vec<(ValueId, BlockId)>,
    slot: Option<Access>,
}

impl<'a> Body<'a, '_> {
    pub fn conditional(
        &mut self,
        cond: &'a Expr,
        sides: [&'a Expr; 2],
        purpose: Use,
        at: At,
    ) -> Fallible<Option<Operand>> {
        let condition = self.typed_value("the condition", cond, &Type::Bool)?;
        let blocks = ["cond.then", "cond.else"].map(|name| self.builder.create_block(name));
        self.emit(at).cbr(condition, blocks[0], blocks[1]);
        let mut join = self.begin_join("cond.cont", purpose, None);
        for (block, side) in blocks.into_iter().zip(sides) {
            self.builder.switch_to_block(block);
            self.side(&mut join, side)?;
        }
        Ok(self.finish_join(join))
    }

    pub fn block(
        &mut self,
        statements: &'a [Stmt],
        value: Option<&'a Expr>,
        purpose: Use,
    ) -> Fallible<Option<Operand>> {
        self.in_region(|body| {
            body.scope(statements, |body| {
                let Some(value) = value else { return Ok(None) };
                body.keep_open();
                body.outcome(value, purpose)
            })
        })
    }

    pub fn begin_join(&mut self, name: &'static str, purpose: Use, ty: Option<Type>) -> Join {
        Join { after: self.builder.create_block(name), purpose, ty, inputs: Vec::new(), slot: None }
    }

    /// A side that leaves by a jump needs no value.
    pub fn side(&mut self, join: &mut Join, expr: &'a Expr) -> Fallible<()> {
        let operand = self.outcome(expr, join.purpose)?.filter(|_| join.purpose == Use::Value);
        if self.builder.is_terminated() {
            return Ok(());
        } else if join.purpose == Use::Value {
            let found = self.type_of(operand.ok_or_else(|| self.cx.blame(expr, Kind::NoValue))?);
            self.cx.expect_type(
                "the other side",
                expr,
                join.ty.get_or_insert_with(|| found.clone()),
                found,
            )?;
        }
        self.arrive(join, operand, expr.at)
    }

    pub fn arrive(&mut self, join: &mut Join, operand: Option<Operand>, at: At) -> Fallible<()> {
        match operand {
            Some(operand) if self.type_of(operand).is_aggregate() => {
                let slot = join.slot.map_or_else(|| self.temporary(self.type_of(operand).clone(), at), Ok)?;
                self.write(*join.slot.insert(slot), operand, at)?;
            }
            Some(scalar) => join.inputs.push((self.loaded(scalar, at), self.builder.current_block())),
            None => {}
        }
        self.emit(at).br(join.after);
        Ok(())
    }

    pub fn finish_join(&mut self, Join { after, ty, inputs, slot, .. }: Join) -> Option<Operand> {
        self.builder.switch_to_block(after);
        let scalar = ty.filter(|_| !inputs.is_empty()).map(|ty| self.builder.phi(ty, inputs));
        scalar.map(Operand::Value).or(slot.map(Operand::Stored))
    }
}
