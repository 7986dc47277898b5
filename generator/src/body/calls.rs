//! Calls, and the bodies of functions with a special role.

use ir::{
    BinaryOp, Callee, CallingConvention, FunctionId, FunctionSignature, IntPredicate, Op, Terminator, Type,
    UnaryOp, ValueId,
};

use super::{Body, Role};

impl Body<'_, '_> {
    pub(super) fn direct_call(&self) {
        let affordable = self.world.callees.iter().filter(|callee| self.affords(callee.cost));
        let Some(callee) = self.dice.among(affordable) else { return self.computation() };
        self.spend(callee.cost);
        if let Some(result) = self.call(Callee::Direct(callee.id), &self.values(&callee.arguments)) {
            self.keep(result);
        }
    }

    pub(super) fn indirect_call(&self) {
        let Some(ty) = self.world.type_where(|ty| ty.signature().is_some()) else {
            return self.direct_call();
        };
        let pointer = match self.dice.flip() {
            true => self.value(&ty),
            false => self.select(self.condition(), self.value(&ty), self.value(&ty)),
        };
        if let Some(result) = self.call_pointer(pointer) {
            self.keep(result);
        }
    }

    /// A callee that the budget allows, by name or through a pointer, and its arguments.
    fn chosen_call(
        &self,
        suits: impl Fn(&FunctionSignature) -> bool,
        argument: impl Fn(&Type) -> ValueId,
    ) -> Option<(Callee, Box<[ValueId]>, Type)> {
        let signature =
            |id| self.builder.borrow_mut().module().as_module().declarations[id].signature.clone();
        let fitting =
            self.world.callees.iter().filter(|it| self.affords(it.cost) && suits(&signature(it.id)));
        let chosen = self.dice.among(fitting).filter(|_| self.role != Role::Worker)?;
        self.spend(chosen.cost);
        let callee = if self.dice.percent(30) {
            Callee::Indirect(self.address_of(chosen.id))
        } else {
            Callee::Direct(chosen.id)
        };
        Some((callee, chosen.arguments.iter().map(argument).collect(), signature(chosen.id).ret))
    }

    pub(super) fn caught_call(&self) {
        let Some((callee, arguments, ret)) = self.chosen_call(|it| !it.variadic, |ty| self.value(ty)) else {
            return;
        };
        let outcome = if self.dice.flip() { Type::ptr(Type::U8) } else { Type::Bool };
        let fields: Vec<_> =
            [ret.clone(), outcome.clone()].into_iter().filter(|ty| *ty != Type::Void).collect();
        let tuple = self.emit(Op::TryCall(callee, arguments), Type::tuple(fields.clone()));
        let tuple = if self.dice.percent(20) {
            self.emit(Op::Unary(UnaryOp::Mov, tuple), Type::tuple(fields))
        } else {
            tuple
        };
        let last = self.extract(tuple, (ret != Type::Void).into());
        let has_trapped = match outcome {
            Type::Bool => last,
            _ => self.compare(IntPredicate::Ne, last, self.emit(Op::Null, outcome.clone())),
        };
        self.note(has_trapped);
        if outcome != Type::Bool {
            // The rest of the reason may hold an address.
            self.when(has_trapped, || self.note(self.load(last)));
        }
        if ret.bits().is_some() {
            self.keep(self.extract(tuple, 0));
        } else if ret != Type::Void {
            let has_returned = self.compare(IntPredicate::Eq, has_trapped, self.literal(false.into()));
            self.when(has_returned, || self.note(self.extract(tuple, 0)));
        }
    }

    pub(super) fn tail_call(&self) {
        let suits = |it: &FunctionSignature| {
            it.convention == CallingConvention::Whale && it.ret == self.signature.ret
        };
        if suits(&self.signature) {
            self.exit_if(self.condition(), || match self.chosen_call(suits, |ty| self.lasting(ty)) {
                Some((callee, arguments, _)) => {
                    self.publish_checksum();
                    self.terminate(Terminator::TailCall(callee, arguments));
                }
                None => self.leave(self.result()),
            });
        }
    }

    /// Calls through the pointer, unless this function could be its target or must have no side effect.
    pub(super) fn call_pointer(&self, pointer: ValueId) -> Option<ValueId> {
        let targets = self.world.callees.iter().take(self.world.targets.len());
        let cost = targets.map(|target| target.cost).max().unwrap_or(0);
        if matches!(self.role, Role::Target | Role::Worker) || !self.affords(cost) {
            return None;
        }
        self.spend(cost);
        self.call(Callee::Indirect(pointer), &self.values(&self.type_of(pointer).signature()?.params))
    }

    pub(super) fn small_body(&self) {
        for _ in 0..self.dice.below(4) {
            match self.dice.below(5) {
                0 => self.diamond(),
                1 => self.early_exit(),
                2 if self.world.memory => self.element_access(),
                _ => self.computation(),
            }
        }
        let ty = &self.signature.ret;
        let computed =
            (ty.is_integer() || ty.is_float()).then(|| self.combine(self.value(ty), self.value(ty)));
        self.leave(computed.or_else(|| self.result()));
    }

    pub(super) fn relay_body(&self, callee: FunctionId) {
        match self.signature.convention == CallingConvention::Whale && self.dice.flip() {
            true => {
                _ = self.terminate(Terminator::TailCall(Callee::Direct(callee), self.params.clone().into()))
            }
            false => self.leave(self.call(Callee::Direct(callee), &self.params)),
        }
    }

    /// Has no side effect, since engines may differ in how deep they get.
    pub(super) fn bottomless_body(&self) {
        let own = self.builder.borrow().id();
        let inner = self.call(Callee::Direct(own), &[self.with(BinaryOp::Add, self.params[0], 1)]);
        let op = self.dice.among([BinaryOp::Add, BinaryOp::Sub]).filter(|_| self.dice.flip());
        self.leave(inner.map(|inner| op.map_or(inner, |op| self.binary(op, inner, self.params[0]))));
    }

    /// Tail recursion, accumulating recursion, or a tree of calls.
    pub(super) fn recursive_body(&self, relay: FunctionId) {
        let own = self.builder.borrow().id();
        let ty = &self.signature.ret;
        let is_number = ty.is_integer() || ty.is_float();
        let twice = is_number && self.dice.percent(30);
        if self.dice.flip() {
            self.checksum.set(None);
        }
        let depth = self.with(BinaryOp::And, self.params[0], if twice { 3 } else { 7 });
        self.exit_if(self.compare(IntPredicate::Eq, depth, self.int(&Type::U32, 0)), || {
            self.leave(self.result())
        });
        self.repeated(8, || {
            self.statements(u64::MAX);
            self.publish_checksum();
            let operands = || {
                let callee = match self.dice.below(8) {
                    0 => Callee::Direct(relay),
                    1 => Callee::Indirect(self.address_of(own)),
                    _ => Callee::Direct(own),
                };
                let next = |ty: &Type| match ty.is_integer() || ty.is_float() {
                    true if self.dice.flip() => self.combine(self.value(ty), self.value(ty)),
                    _ => self.value(ty),
                };
                let rest = self.signature.params[1..].iter().map(next).collect();
                (callee, [vec![self.with(BinaryOp::Sub, depth, 1)], rest].concat())
            };
            if self.signature.convention == CallingConvention::Whale && self.dice.percent(30) {
                let (callee, arguments) = operands();
                self.terminate(Terminator::TailCall(callee, arguments.into()));
                return;
            }
            let recurse = || {
                let (callee, arguments) = operands();
                self.call(callee, &arguments)
            };
            let pending = match twice {
                true => recurse(),
                false => (is_number && self.dice.percent(60)).then(|| self.value(ty)),
            };
            let result = match (pending, recurse()) {
                (Some(pending), Some(inner)) if self.dice.percent(30) => Some(self.combine(pending, inner)),
                (Some(pending), Some(inner)) => Some(self.accumulate(pending, inner)),
                (_, inner) => inner,
            };
            self.terminate(Terminator::Ret(result));
        });
    }

    /// An operation that an optimiser may be tempted to reassociate.
    pub(super) fn accumulate(&self, a: ValueId, b: ValueId) -> ValueId {
        use BinaryOp::*;
        let ops: &[_] = if self.type_of(a).is_float() {
            &[Fadd, Fmul, Fsub]
        } else {
            &[Add, Add, Mul, Xor, And, Or, Sub]
        };
        let operands = self.dice.shuffled([a, b]);
        self.binary(self.dice.pick(ops), operands[0], operands[1])
    }
}
