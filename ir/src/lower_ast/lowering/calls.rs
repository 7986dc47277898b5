//! Calls: plain ones, tail calls, and those whose traps are caught.

use super::body::Body;
use super::error::{Fallible, LowerErrorKind as Kind};
use super::expressions::Use;
use super::memory::Operand;
use crate::lower_ast::ast::{self, At, Expr, ExprKind};
use crate::{Callee, Location, Type, ValueId};

/// A call whose callee and arguments are evaluated.
struct Prepared {
    callee: Callee,
    arguments: Vec<ValueId>,
    result: Type,
    location: Location,
}

impl<'a> Body<'a, '_> {
    fn prepare(&mut self, callee: &'a ast::Callee, args: &'a [Expr], at: At) -> Fallible<Prepared> {
        let (callee, pointer) = match callee {
            ast::Callee::Direct(name) => {
                self.cx.function(name, at).map(|(id, ty)| (Callee::Direct(id), ty))?
            }
            ast::Callee::Indirect(target) => self
                .value(target)
                .map(|value| (Callee::Indirect(value), self.builder.type_of(value).clone()))?,
        };
        let signature = self.cx.signature(&pointer, at)?;
        let mut arguments = Vec::with_capacity(args.len());
        for argument in args {
            arguments.push(self.value(argument)?);
        }
        let (expected, found) = (signature.params.len(), args.len());
        if found < expected || found > expected && !signature.variadic {
            return Err(self.cx.fault(at, Kind::ArgumentCount { expected, found }));
        }
        for ((expr, &value), expected) in args.iter().zip(&arguments).zip(&signature.params) {
            self.cx.expect_type("an argument", expr, expected, self.builder.type_of(value))?;
        }
        Ok(Prepared { callee, arguments, result: signature.ret.clone(), location: self.cx.location(at) })
    }

    pub fn call(&mut self, callee: &'a ast::Callee, args: &'a [Expr], at: At) -> Fallible<Option<ValueId>> {
        let Prepared { callee, arguments, .. } = self.prepare(callee, args, at)?;
        self.emit(at).call(callee, arguments).map_err(|cause| self.cx.fault(at, cause))
    }

    pub fn tail_call(&mut self, callee: &'a ast::Callee, args: &'a [Expr], at: At) -> Fallible<()> {
        let Prepared { callee, arguments, .. } = self.prepare(callee, args, at)?;
        self.emit(at).tail_call(callee, arguments).map_err(|cause| self.cx.fault(at, cause))
    }

    pub fn try_call(
        &mut self,
        call: &'a Expr,
        otherwise: &'a Expr,
        purpose: Use,
        at: At,
    ) -> Fallible<Option<Operand>> {
        let call = self.unwrapped(call, |body, expr| match &expr.kind {
            ExprKind::Call { callee, args } => body.prepare(callee, args, expr.at),
            _ => Err(body.cx.fault(expr.at, Kind::TryWithoutCall)),
        })?;
        if call.result == Type::Void && purpose == Use::Value {
            return Err(self.cx.fault(at, Kind::VoidCallUsedAsValue));
        }
        let start = self.builder.current_block();
        let [returned, handler] =
            ["try.returned", "try.otherwise"].map(|name| self.builder.create_block(name));
        let mut join = self.begin_join("try.cont", purpose, Some(call.result.clone()));

        // The handler comes first, as only then is it known whether the reason is wanted.
        self.builder.switch_to_block(handler);
        self.reasons.push(None);
        self.side(&mut join, otherwise)?;
        let reason = self.reasons.pop().flatten();

        self.builder.switch_to_block(start);
        self.builder.set_location(call.location);
        let tuple = self
            .builder
            .try_call(call.callee, call.arguments, reason.is_some())
            .map_err(|cause| self.cx.fault(at, cause))?;
        let outcome = self.emit(at).extract(tuple, (call.result != Type::Void).into());
        match reason {
            None => self.builder.cbr(outcome, handler, returned),
            Some(variable) => {
                let [caught, replace, keep] =
                    ["try.caught", "try.replace", "try.keep"].map(|name| self.builder.create_block(name));
                let builder = &mut self.builder;
                let null = builder.null(text());
                let has_returned = builder.same_address(outcome, null);
                builder.cbr(has_returned, returned, caught);
                builder.switch_to_block(caught);
                let former = builder.load(text(), variable.pointer, variable.align);
                let is_first = builder.same_address(former, null);
                builder.cbr(is_first, keep, replace);
                builder.switch_to_block(replace);
                builder.lifetime_end(former);
                builder.br(keep);
                builder.switch_to_block(keep);
                builder.store(outcome, variable.pointer, variable.align);
                builder.br(handler);
            }
        }
        self.builder.switch_to_block(returned);
        let result = (purpose == Use::Value).then(|| Operand::Value(self.builder.extract(tuple, 0)));
        self.arrive(&mut join, result, at)?;
        Ok(self.finish_join(join))
    }

    /// The text lasts until the same `Try` catches another trap.
    pub fn trap_reason(&mut self, at: At) -> Fallible<ValueId> {
        let variable = match self.reasons.pop().ok_or_else(|| self.cx.fault(at, Kind::ReasonOutsideTry))? {
            Some(variable) => variable,
            None => {
                let (variable, here) = (self.temporary(text(), at)?, self.builder.current_block());
                self.builder.switch_to_block(self.builder.entry_block());
                let null = self.builder.null(text());
                self.builder.store(null, variable.pointer, variable.align);
                self.builder.switch_to_block(here);
                variable
            }
        };
        self.reasons.push(Some(variable));
        Ok(self.loaded(Operand::Stored(variable), at))
    }
}

fn text() -> Type {
    Type::ptr(Type::U8)
}
