//! Loops, in the forms that front ends and people write.

use ir::{BinaryOp, IntPredicate, Terminator, Type, ValueId};

use super::Body;

/// The indices that a loop visits: from `start` up to but not including `end`, in some order.
#[derive(Clone, Copy)]
pub struct Count {
    pub start: ValueId,
    pub end: ValueId,
    /// The most that `end - start` can be. It is never negative.
    pub turns: u64,
    pub downward: bool,
    pub step: u64,
    /// Whether the type's range may end between `start` and `end`.
    pub may_wrap: bool,
    /// Whether the loop may be left early.
    pub may_break: bool,
}

impl Body<'_, '_> {
    pub(super) fn index_type(&self) -> Type {
        use Type::*;
        match self.dice.percent(90) {
            true => self.dice.pick(&[I32, U32, I64, U64]),
            false => self.dice.pick(&[U8, I16, U16, I128, U128]),
        }
    }

    /// Every index from `start` to before `end`, which is at most `turns`.
    pub(super) fn count(&self, start: u64, end: ValueId, turns: u64) -> Count {
        let start = self.int(&self.type_of(end), start);
        Count {
            start,
            end,
            turns,
            downward: self.dice.percent(25),
            step: 1,
            may_wrap: false,
            may_break: false,
        }
    }

    pub(super) fn for_each_index(&self, len: u64, emit: impl FnOnce(ValueId)) {
        self.for_each(self.count(0, self.bounded(&self.index_type(), len, len), len), emit);
    }

    pub(super) fn for_each(&self, count: Count, emit: impl FnOnce(ValueId)) {
        self.fold(count, &[], |index, _| {
            emit(index);
            Vec::new()
        });
    }

    /// A loop that carries values from turn to turn, and gives their last state.
    pub(super) fn fold(
        &self,
        count: Count,
        initial: &[ValueId],
        emit: impl FnOnce(ValueId, &[ValueId]) -> Vec<ValueId>,
    ) -> Vec<ValueId> {
        use BinaryOp::{Add, Sub};
        use IntPredicate::*;
        let Count { start, end, downward, step, .. } = count;
        let ty = self.type_of(start);
        let inclusive = ty.is_signed() && !count.may_wrap && self.dice.percent(40);
        let exact = (step == 1 || downward) && self.dice.percent(25);
        let (first, predicate, limit) = match (downward, inclusive) {
            (false, false) => (start, if exact { Ne } else { Slt }, end),
            (false, true) => (start, Sle, self.with(Sub, end, 1)),
            (true, false) => (end, if exact { Ne } else { Sgt }, start),
            (true, true) => (self.with(Sub, end, 1), Sge, start),
        };
        let test = |counter| self.compare(predicate, counter, limit);
        let tests_last = self.dice.percent(25);
        let slot = self.dice.percent(35).then(|| self.slot_with(first));

        // The counter is the last phi, unless it lives in a slot.
        let with_counter =
            |values: &[ValueId], counter| [values, &[counter][..slot.is_none().into()]].concat();
        let types = |values: &[ValueId]| values.iter().map(|&value| self.type_of(value)).collect::<Vec<_>>();
        let (head, exit) = (self.block("loop"), self.block("done"));
        let mut exits = Vec::new();
        let before = if tests_last { self.cbr(test(first), head, exit) } else { self.br(head) };
        exits.extend(tests_last.then(|| (initial.to_vec(), before)));
        self.enter(head);
        self.repeated(count.turns, || {
            let phis = self.phis(&types(&with_counter(initial, first)));
            self.feed(&phis, &with_counter(initial, first), before);
            let carried = &phis[..initial.len()];
            let counter = || slot.map_or_else(|| phis[initial.len()], |slot| self.load(slot));
            if !tests_last {
                let body = self.block("body");
                exits.push((carried.to_vec(), self.cbr(test(counter()), body, exit)));
                self.enter(body);
            }
            let index = if downward && !inclusive { self.with(Sub, counter(), 1) } else { counter() };
            let updated = emit(index, carried);
            if count.may_break {
                let latch = self.block("latch");
                exits.push((updated.clone(), self.cbr(self.unlikely(), exit, latch)));
                self.enter(latch);
            }
            let next = match (downward, inclusive) {
                (false, _) => self.with(Add, counter(), step),
                (true, false) => index,
                (true, true) => self.with(Sub, counter(), step),
            };
            slot.into_iter().for_each(|slot| self.store(next, slot));
            let latch = if tests_last { self.cbr(test(next), head, exit) } else { self.br(head) };
            self.feed(&phis, &with_counter(&updated, next), latch);
            exits.extend(tests_last.then_some((updated, latch)));
        });
        self.enter(exit);
        let results = self.phis(&types(initial));
        exits.iter().for_each(|(values, from)| self.feed(&results, values, *from));
        results
    }

    pub(super) fn counted_loop(&self) {
        let turns = self.dice.pick(&[1, 3, 5, 8, 19]);
        if !self.affords(turns * 30) {
            return self.computation();
        }
        let ty = if self.dice.percent(10) { Type::I8 } else { self.index_type() };
        let mut count = self.count(0, self.bounded(&ty, self.dice.pick(&[0, turns]), turns), turns);
        count.may_break = self.dice.percent(25);
        if self.dice.percent(30) {
            let start = self.value(&ty);
            count =
                Count { start, end: self.binary(BinaryOp::Add, start, count.end), may_wrap: true, ..count };
        } else {
            count.step = self.dice.pick(&[1, 1, 1, 2, 3]);
        }
        let mut types = self.phi_types(3);
        let rotating = self.dice.pick(&[0, 0, 0, 0, 2, 3]);
        types.splice(0..0, vec![self.world.any_type(); rotating]);
        let results = self.fold(count, &self.values(&types), |index, carried| {
            carried.iter().chain([&index]).for_each(|&value| _ = self.keep(value));
            self.statements(self.dice.below(5));
            let next = |(position, ty): (usize, &Type)| match position < rotating {
                true => carried[(position + 1) % rotating],
                false if ty.is_integer() || ty.is_float() => self.combine(carried[position], self.value(ty)),
                false => self.value(ty),
            };
            types.iter().enumerate().map(next).collect()
        });
        results.into_iter().for_each(|result| _ = self.keep(result));
    }

    /// Blocks that jump to each other until their fuel is spent, and that can each be entered first.
    pub(super) fn irreducible_loop(&self) {
        const FUEL: u64 = 6;
        if !self.affords(FUEL * 40) {
            return self.computation();
        }
        let types = [vec![Type::U32], self.phi_types(3)].concat();
        let state = |fuel| [vec![fuel], self.values(&types[1..])].concat();
        let initial = state(self.bounded(&Type::U32, 0, FUEL));
        let nodes: Vec<_> = (0..self.dice.within(2..=3)).map(|_| self.block("node")).collect();
        let cases = (0..).zip(nodes[1..].iter().copied()).collect();
        let before = self.terminate(Terminator::Switch {
            value: self.bounded(&Type::U8, 0, 2),
            default: nodes[0],
            cases,
        });
        let exit = self.block("done");
        let phis_of = |block| {
            self.enter(block);
            self.phis(&types)
        };
        let phis: Vec<_> = nodes.iter().map(|&node| phis_of(node)).collect();
        let results = phis_of(exit);
        for (position, &node) in nodes.iter().enumerate() {
            self.feed(&phis[position], &initial, before);
            self.enter(node);
            self.repeated(FUEL, || {
                phis[position].iter().for_each(|&phi| _ = self.keep(phi));
                self.statements(self.dice.below(3));
                let fuel = phis[position][0];
                let next = state(self.with(BinaryOp::Sub, fuel, 1));
                let onward = self.block("onward");
                let spent = self.compare(IntPredicate::Eq, fuel, self.int(&Type::U32, 0));
                self.feed(&results, &next, self.cbr(spent, exit, onward));
                self.enter(onward);
                let targets = self.dice.shuffled(0..nodes.len());
                let from = self.cbr(self.condition(), nodes[targets[0]], nodes[targets[1]]);
                targets[..2].iter().for_each(|&target| self.feed(&phis[target], &next, from));
            });
        }
        self.enter(exit);
        results.into_iter().for_each(|result| _ = self.keep(result));
    }
}
