//! Accesses that lie near each other, as C writes them: what the sharing of checks and of loads feeds on.

use ir::{BinaryOp, Op, Type, ValueId};

use super::Body;
use super::loops::Count;
use super::memory::Home;

impl Body<'_, '_> {
    pub(super) fn neighbours(&self) {
        let array = self.array(|ty| ty.is_integer() && ty.bits() > Some(1), &Type::U32);
        if !self.affords(array.len * 40) {
            return self.element_access();
        }
        let (first, len) = (self.hidden(array.value), array.len);
        let width = self.dice.within(1..=len.min(4));
        let starts = len - width + 1 + if self.risky_times(10) { self.dice.within(1..=2) } else { 0 };
        match self.dice.below(4) {
            0 => self.stretch(self.moved(first, self.bounded(&Type::U32, starts - 1, starts - 1)), width),
            1 => self.moving_stretch(first, starts, width),
            2 => self.table_lookups(first, starts, width),
            _ => self.history(),
        }
        self.digest(array.value, len);
    }

    /// The same pointer, of whose allocation no optimiser knows anything.
    fn hidden(&self, pointer: ValueId) -> ValueId {
        let cell = self.allocate(&self.type_of(pointer), 1, Home::Heap);
        self.store(pointer, cell);
        let loaded = self.emit(Op::Load { from: self.natural(cell), volatile: true }, self.type_of(pointer));
        self.free(cell);
        loaded
    }

    fn moved(&self, pointer: ValueId, elements: ValueId) -> ValueId {
        self.offset(pointer, self.stride(pointer, elements))
    }

    /// Loads and stores among the first few elements, which end with the last of those.
    fn stretch(&self, root: ValueId, width: u64) {
        let mut sum = self.value(&self.pointee(root));
        let places = (0..self.dice.within(1..=4)).map(|_| self.dice.below(width));
        for place in places.chain([width - 1]) {
            let at = self.moved(root, self.u64(place));
            if self.dice.flip() {
                sum = self.accumulate(sum, self.load(at));
            } else {
                self.store(sum, at);
            }
        }
        self.note(sum);
    }

    /// A loop that keeps its checks, as it has two ways out.
    fn open_count(&self, turns: u64) -> Count {
        Count {
            may_break: true,
            downward: false,
            ..self.count(0, self.bounded(&Type::I32, turns, turns), turns)
        }
    }

    /// A pointer that steps up. It may start below its array, and is used there only if that is risky.
    fn moving_stretch(&self, first: ValueId, starts: u64, width: u64) {
        let below = self.dice.pick(&[0, 0, 0, 2]);
        let skipped = if self.risky_times(10) { 0 } else { below };
        let start = self.moved(first, self.with(BinaryOp::Sub, self.opaque(0), below));
        self.fold(self.open_count(starts + below), &[start], |turn, at| {
            let is_due = self.compare(ir::IntPredicate::Sge, turn, self.int(&Type::I32, skipped));
            self.when(is_due, || self.stretch(at[0], width));
            vec![self.moved(at[0], self.u64(1))]
        });
    }

    /// A table that is indexed from a base below it or at its start, in turns that load and store its first elements.
    fn table_lookups(&self, first: ValueId, starts: u64, width: u64) {
        let (bias, other) = (self.dice.pick(&[0, 0, 3]), self.moved(first, self.u64(self.dice.below(width))));
        let base = self.moved(first, self.with(BinaryOp::Sub, self.opaque(0), bias));
        let (before, looks_up) = (self.load(first), self.dice.percent(70));
        self.for_each(self.open_count(starts), |turn| {
            let sum = self.accumulate(before, self.load(first));
            if looks_up {
                let index = self.with(BinaryOp::Add, self.convert(turn, &Type::U32), bias);
                self.stretch(self.moved(base, index), width);
            }
            self.store(sum, other);
        });
    }

    /// A small local that is written at constant places, and also read at one that varies.
    fn history(&self) {
        let len = self.dice.within(2..=5);
        let local = self.part(self.slot(&Type::array(Type::U32, len)), 0);
        let at = |place| self.moved(local, self.u64(place));
        (u64::from(self.risky_times(4))..len).for_each(|place| self.store(self.value(&Type::U32), at(place)));
        self.for_each(self.open_count(3), |_| {
            let any = self.load(self.moved(local, self.index(len)));
            self.store(self.accumulate(any, self.load(at(self.dice.below(len)))), at(self.dice.below(len)));
        });
        (0..len).for_each(|place| self.note(self.load(at(place))));
    }
}
