//! Branches, and the variables and storage that they update.

use ir::{BlockId, Op, Terminator, Type, ValueId};

use super::Body;
use super::values::parts;
use crate::dice::constant;

impl Body<'_, '_> {
    /// The types of up to `most` values that flow through phis.
    pub(super) fn phi_types(&self, most: u64) -> Vec<Type> {
        (0..self.dice.within(0..=most)).map(|_| self.world.any_type()).collect()
    }

    /// Emits code that runs only if the condition holds.
    pub(super) fn when(&self, condition: ValueId, emit: impl FnOnce()) {
        let (then, join) = (self.block("then"), self.block("join"));
        self.cbr(condition, then, join);
        self.enter(then);
        self.scoped(emit);
        self.br(join);
        self.enter(join);
    }

    /// Branches with `split`, which is given `count` arms and then the join, and pools what the arms give.
    fn fork(
        &self,
        types: &[Type],
        count: usize,
        split: impl FnOnce(&[BlockId]) -> Terminator,
        arm: impl Fn() -> Vec<ValueId>,
    ) {
        let mut targets: Vec<_> = (0..count).map(|_| self.block("arm")).collect();
        let join = self.block("join");
        targets.push(join);
        let terminator = split(&targets);
        let direct = terminator.successors().any(|target| target == join).then(|| self.values(types));
        let start = self.terminate(terminator);
        let mut inputs = Vec::from_iter(direct.map(|values| (values, start)));
        for &block in &targets[..count] {
            self.enter(block);
            inputs.push((self.scoped(&arm), self.br(join)));
        }
        self.enter(join);
        let phis = self.phis(types);
        inputs.iter().for_each(|(values, from)| self.feed(&phis, values, *from));
        phis.into_iter().for_each(|phi| _ = self.keep(phi));
    }

    fn two_way(&self, types: &[Type], arm: impl Fn() -> Vec<ValueId>) {
        let split = |targets: &[BlockId]| {
            let order = self.dice.shuffled(&targets[..2]);
            Terminator::Cbr(self.condition(), *order[0], *order[usize::from(!self.dice.percent(3))])
        };
        self.fork(types, self.dice.pick(&[1, 2, 2]), split, arm);
    }

    /// A branch that could be a `select`.
    pub(super) fn diamond(&self) {
        let types: Vec<_> = (0..self.dice.within(1..=2)).map(|_| self.world.number_type()).collect();
        let compute =
            |ty| if self.dice.flip() { self.value(ty) } else { self.combine(self.value(ty), self.value(ty)) };
        self.two_way(&types, || types.iter().map(compute).collect());
    }

    pub(super) fn branch(&self) {
        let types = self.phi_types(3);
        self.two_way(&types, || {
            self.statements(self.dice.below(4));
            self.values(&types)
        });
    }

    pub(super) fn switch(&self) {
        let ty = if self.dice.percent(8) { Type::Bool } else { self.world.integer_type() };
        let first = self.dice.constant(&ty).bits();
        let key = |step: u64| match self.dice.below(8) {
            0 => self.dice.constant(&ty).bits(),
            1 => first ^ 1 << self.dice.pick(&[7, 31, 32, 63, 64, 127]),
            _ => first.wrapping_add(step.into()),
        };
        let mut keys: Vec<_> =
            (0..self.dice.pick(&[0, 1, 3, 6, 14])).map(|step| constant(&ty, key(step)).bits()).collect();
        keys.sort_unstable();
        keys.dedup();
        let value = match self.dice.below(3) {
            _ if ty == Type::Bool => self.condition(),
            0 => self.value(&ty),
            1 => self.select(
                self.condition(),
                self.int(&ty, self.dice.among(&keys).map_or(0, |&key| key as i128)),
                self.int(&ty, key(1) as i128),
            ),
            _ => self.with(ir::BinaryOp::Add, self.bounded(&ty, 0, 8), first.wrapping_sub(1) as i128),
        };
        let split = |targets: &[BlockId]| Terminator::Switch {
            value,
            default: self.dice.pick(targets),
            cases: self.dice.shuffled(keys).into_iter().map(|key| (key, self.dice.pick(targets))).collect(),
        };
        let types = self.phi_types(2);
        self.fork(&types, self.dice.within(1..=4) as usize, split, || {
            self.statements(self.dice.below(2));
            self.values(&types)
        });
    }

    /// A condition that is true for about one input in five.
    pub(super) fn unlikely(&self) -> ValueId {
        self.select(self.condition(), self.condition(), self.literal(false.into()))
    }

    /// Emits a block with a terminator of its own, which runs if the condition holds.
    pub(super) fn exit_if(&self, condition: ValueId, emit: impl FnOnce()) {
        let (exit, rest) = (self.block("exit"), self.block("rest"));
        self.cbr(condition, exit, rest);
        self.enter(exit);
        // However deep in loops it lies, it runs once.
        let turns = self.turns.replace(1);
        self.scoped(emit);
        self.turns.set(turns);
        self.enter(rest);
    }

    pub(super) fn early_exit(&self) {
        self.exit_if(self.unlikely(), || self.leave(self.result()));
    }

    /// A block that nothing leads to, and that feeds a phi.
    pub(super) fn dead_code(&self) {
        let types = self.phi_types(2);
        self.fork(
            &types,
            1,
            |targets| Terminator::Br(targets[1]),
            || {
                self.statements(2);
                self.values(&types)
            },
        );
    }

    /// Declares a variable as a front end does.
    pub(super) fn variable(&self) {
        let ty = self.world.any_type();
        let slot = if self.dice.percent(85) { self.slot(&ty) } else { self.alloca_here(&ty) };
        if self.dice.percent(20) {
            self.perform(Op::Uninit(self.natural(slot)));
        }
        match self.risky() {
            true => self.when(self.condition(), || self.store(self.value(&ty), slot)),
            false => self.store(self.value(&ty), slot),
        }
        self.variables.borrow_mut().push(slot);
    }

    /// Reads a variable, and may write it.
    pub(super) fn assignment(&self) {
        let Some(slot) = self.dice.among(self.variables.borrow().clone()) else { return self.variable() };
        self.update(slot, &|ty| self.value(ty));
        if self.risky() {
            self.when(self.unlikely(), || self.perform(Op::Uninit(self.natural(slot))));
        }
    }

    /// Pools the pointee's value, and may replace it.
    pub(super) fn update(&self, pointer: ValueId, new: &dyn Fn(&Type) -> ValueId) {
        let ty = self.pointee(pointer);
        let old = self.keep(self.load(pointer));
        match self.dice.below(4) {
            0 => {}
            1 | 2 if ty.is_integer() || ty.is_float() => {
                self.store(self.combine(old, self.value(&ty)), pointer)
            }
            _ => self.store(new(&ty), pointer),
        }
    }

    /// Reads and writes parts of a struct, tuple or array in a slot.
    pub(super) fn aggregate_local(&self) {
        let Some(ty) = self.world.type_where(|ty| parts(ty) > 0) else { return };
        let slot = self.slot_with(self.value(&ty));
        for _ in 0..self.dice.within(1..=3) {
            let mut indices = vec![self.u64(0)];
            self.descend(&ty, &mut indices);
            let part = self.gep(slot, &indices);
            match self.dice.percent(30) {
                true => self.when(self.condition(), || self.update(part, &|ty| self.value(ty))),
                false => self.update(part, &|ty| self.value(ty)),
            }
        }
        self.keep(self.load(slot));
    }

    /// Appends the `gep` indices of some part of the type.
    pub(super) fn descend(&self, ty: &Type, indices: &mut Vec<ValueId>) {
        let Some(last) = parts(ty).checked_sub(1).filter(|_| self.dice.percent(85)) else { return };
        match (ty, ty.fields()) {
            (Type::Array(element, _), _) => {
                indices.push(self.bounded(&self.index_type(), 0, last));
                self.descend(element, indices);
            }
            (_, Some(fields)) => {
                let field = self.dice.within(0..=last);
                indices.push(self.int(&self.index_type(), field));
                self.descend(&fields.types()[field as usize], indices);
            }
            _ => {}
        }
    }

    pub(super) fn storage_access(&self) {
        let Some(data) = self.dice.among(self.data()) else { return };
        let mut pointer = self.data_address(data);
        if data.len > 1 {
            pointer = self.gep(pointer, &[self.bounded(&self.index_type(), 0, data.len - 1)]);
        }
        match data.readonly && !self.risky_times(4) {
            true => _ = self.keep(self.load(pointer)),
            false => self.update(pointer, &|ty| self.lasting(ty)),
        }
    }

    pub(super) fn initialise_storage(&self) {
        for data in self.world.data.iter().filter(|data| data.unset) {
            self.store(self.keep(self.lasting(&data.element)), self.data_address(data));
        }
    }

    pub(super) fn report_storage(&self) {
        for data in &self.world.data {
            let first = self.data_address(data);
            match data.element.pointee() {
                Some(element) => self.digest(self.load(first), self.span(element)),
                None => self.digest(first, data.len),
            }
            self.publish_checksum();
        }
    }
}
