//! Counted loops over arrays: what check removal, unrolling and vectorising feed on.

use ir::{BinaryOp, IntPredicate, Op, Type, ValueId};

use super::loops::Count;
use super::memory::Home;
use super::{Body, Entry};

impl Body<'_, '_> {
    pub(super) fn array_loop(&self) {
        if !self.affords(self.world.span * 15) {
            return self.element_access();
        }
        let array = self.array(|ty| ty.is_integer() || ty.is_float(), &self.world.number_type());
        match self.dice.below(23) {
            0..3 => return self.reduction(&array),
            3 => self.fill_loop(&array),
            4..8 => self.map_loop(&array),
            8 => self.stencil(&array),
            9 => self.nested_loops(&array),
            10 => self.scatter(&array),
            11 => self.pointer_walk(&array),
            12 => return self.fresh_copy(&array),
            13..17 => self.described_loop(&array),
            17..19 => self.sum_in_memory(&array),
            19 => return self.interleave(&array),
            20..22 => self.widened_loop(&array),
            _ => return self.disturbed_loop(&array),
        }
        self.digest(array.value, array.len);
    }

    /// A count that ends at `end` or before. A risky one runs just past it.
    fn up_to(&self, start: u64, end: u64) -> Count {
        let end = end.max(start) + if self.risky_times(4) { self.dice.within(1..=4) } else { 0 };
        let least = if self.dice.percent(65) { end } else { start };
        let count = self.count(start, self.bounded(&self.index_type(), least, end), end);
        Count { step: self.dice.pick(&[1, 1, 1, 1, 1, 2, 3]), may_break: self.dice.percent(8), ..count }
    }

    fn at(&self, array: &Entry, index: ValueId, offset: i64) -> ValueId {
        let index = match offset {
            0 => index,
            ..0 => self.with(BinaryOp::Sub, index, -offset),
            _ => self.with(BinaryOp::Add, index, offset),
        };
        self.element(array.value, index)
    }

    fn mix(&self, a: ValueId, b: ValueId) -> ValueId {
        if self.dice.percent(70) { self.accumulate(a, b) } else { self.combine(a, b) }
    }

    /// Another array to read, which may be the same or of another number type.
    fn source_for(&self, array: &Entry) -> Entry {
        let element =
            if self.dice.percent(80) { self.pointee(array.value) } else { self.world.number_type() };
        if self.dice.percent(25) { array.clone() } else { self.array_of(&element) }
    }

    fn reduction(&self, array: &Entry) {
        let other = self.source_for(array);
        let ty = if self.dice.percent(70) { self.pointee(array.value) } else { self.world.number_type() };
        let count = self.up_to(0, array.len.min(other.len));
        let result = self.fold(count, &[self.value(&ty)], |index, sum| {
            let read = |array| self.convert(self.load(self.at(array, index, 0)), &ty);
            let term = read(array);
            vec![match self.dice.below(6) {
                0 => self.select(self.relate(term, sum[0]), term, sum[0]),
                1 => self.accumulate(sum[0], self.convert(self.relate(term, self.value(&ty)), &ty)),
                2 => self.accumulate(sum[0], self.mix(term, read(&other))),
                _ => self.mix(sum[0], term),
            }]
        });
        self.note(self.keep(result[0]));
    }

    /// `to[k] = f(to[k], from[i])`, perhaps beside a store to an array that may be the same.
    fn sum_in_memory(&self, to: &Entry) {
        let (from, ty) = (self.source_for(to), self.pointee(to.value));
        let (sum, also_stores) = (self.element(to.value, self.index(to.len)), self.dice.percent(30));
        self.for_each(self.up_to(0, from.len), |index| {
            let (source, before) = (self.at(&from, index, 0), self.load(sum));
            let term = self.load(source);
            self.store(self.mix(before, self.convert(term, &ty)), sum);
            also_stores.then(|| self.store(self.mix(term, term), source));
        });
    }

    fn fill_loop(&self, array: &Entry) {
        let ty = self.pointee(array.value);
        let fixed = self.dice.flip().then(|| self.value(&ty));
        self.for_each(self.up_to(self.dice.below(2), array.len), |index| {
            self.store(fixed.unwrap_or_else(|| self.varying(index, &ty)), self.at(array, index, 0));
        });
    }

    /// `to[i + a] = f(from[i + b])`, where the two may overlap.
    fn map_loop(&self, to: &Entry) {
        let (from, ty) = (self.source_for(to), self.pointee(to.value));
        let shift = |array: &Entry| self.dice.pick(&[0, 0, 0, 1, 2, 5]).min(array.len - 1);
        let (to_shift, from_shift) = (shift(to), shift(&from));
        let invariant = self.value(&ty);
        self.for_each(self.up_to(0, (to.len - to_shift).min(from.len - from_shift)), |index| {
            let read = self.convert(self.load(self.at(&from, index, from_shift as i64)), &ty);
            let write = |value| self.store(value, self.at(to, index, to_shift as i64));
            match self.dice.below(6) {
                0 => write(read),
                1 => self.when(self.relate(read, invariant), || write(read)),
                2 => write(self.mix(self.load(self.at(to, index, 0)), self.mix(read, invariant))),
                3 => write(self.mix(read, self.load(to.value))),
                _ => write(self.mix(read, invariant)),
            }
        });
    }

    fn stencil(&self, to: &Entry) {
        let from = self.array_of(&self.pointee(to.value));
        self.for_each(self.up_to(1, to.len.min(from.len) - 1), |index| {
            let [left, middle, right] = [-1, 0, 1].map(|offset| self.load(self.at(&from, index, offset)));
            self.store(self.mix(self.mix(left, right), middle), self.at(to, index, 0));
        });
    }

    /// The array as a matrix, by rows, by columns or as a triangle.
    fn nested_loops(&self, to: &Entry) {
        let from = self.array_of(&self.pointee(to.value));
        let len = to.len.min(from.len);
        let columns = self.dice.within(1..=len.min(9));
        let rows = self.up_to(0, len / columns);
        let ty = self.type_of(rows.end);
        let width = self.bounded(&ty, columns, columns);
        self.for_each(rows, |row| {
            let end = if rows.turns <= columns && self.dice.percent(40) { row } else { width };
            self.for_each(self.count(0, end, columns), |column| {
                let flat = |major, stride, minor| {
                    self.binary(BinaryOp::Add, self.binary(BinaryOp::Mul, major, stride), minor)
                };
                let target = self.at(to, flat(row, width, column), 0);
                let source = if self.dice.flip() { flat(column, rows.end, row) } else { column };
                self.store(self.mix(self.load(target), self.load(self.at(&from, source, 0))), target);
            });
        });
    }

    /// Indices that are reversed, scaled or read from memory.
    fn scatter(&self, to: &Entry) {
        let (from, ty) = (self.source_for(to), self.pointee(to.value));
        let len = to.len.min(from.len);
        let form = self.dice.below(3);
        self.for_each(self.up_to(0, if form == 1 { len / 2 } else { len }), |index| {
            let read = self.load(self.at(&from, index, 0));
            let place = match form {
                0 => self.binary(BinaryOp::Sub, self.int(&self.type_of(index), len - 1), index),
                1 => self.with(BinaryOp::Add, self.with(BinaryOp::Mul, index, 2), self.dice.below(2)),
                _ => self.with(BinaryOp::Urem, self.convert(read, &Type::U32), to.len),
            };
            let target = self.at(to, place, 0);
            self.store(self.mix(self.load(target), self.convert(read, &ty)), target);
        });
    }

    fn pointer_walk(&self, array: &Entry) {
        let end = self.gep(array.value, &[self.index(array.len + 1)]);
        let invariant = self.value(&self.pointee(array.value));
        let relation = self.dice.pick(&[IntPredicate::Ne, IntPredicate::Ult]);
        self.walk(array.value, relation, end, array.len, |pointer| {
            self.store(self.mix(self.load(pointer), invariant), pointer);
            self.gep(pointer, &[self.u64(1)])
        });
    }

    /// A loop that loads its array and a factor from a header in each turn. The factor may be one of the elements.
    fn described_loop(&self, array: &Entry) {
        let ty = self.pointee(array.value);
        let header = self.allocate(&Type::structure(vec![self.type_of(array.value); 2]), 1, Home::Heap);
        let others = self.source_for(array);
        let others = if self.pointee(others.value) == ty { &others } else { array };
        self.store(array.value, self.part(header, 0));
        if !self.risky_times(3) {
            self.store(self.element(others.value, self.index(others.len)), self.part(header, 1));
        }
        let is_rare = self.dice.percent(30).then(|| self.value(&ty));
        let fixed = self.dice.flip().then(|| self.index(array.len));
        self.for_each(self.up_to(0, array.len), |index| {
            let at = |index| self.element(self.load(self.part(header, 0)), index);
            // One element is also used in every turn, by way of the same field.
            if let Some(fixed) = fixed {
                let (once, each) = (self.load(at(fixed)), self.load(at(index)));
                self.store(self.mix(once, each), at(if self.dice.flip() { fixed } else { index }));
                if self.dice.flip() {
                    return;
                }
            }
            let element = at(index);
            let read = self.load(element);
            let scale = || self.store(self.mix(read, self.load(self.load(self.part(header, 1)))), element);
            match is_rare {
                Some(bound) => self.when(self.relate(read, bound), scale),
                None => scale(),
            }
        });
        self.free(header);
    }

    /// A loop that gives new memory its first values, each from the one before.
    fn fresh_copy(&self, from: &Entry) {
        let to = Entry {
            value: self.allocate(&self.pointee(from.value), from.len, self.any_home()),
            ..from.clone()
        };
        self.store(self.load(from.value), to.value);
        let count = self.count(1, self.bounded(&self.index_type(), from.len, from.len), from.len);
        let behind = if self.risky() { 0 } else { -1 };
        self.for_each(Count { downward: self.risky(), ..count }, |index| {
            let value = self.mix(self.load(self.at(&to, index, behind)), self.load(self.at(from, index, 0)));
            self.store(value, self.at(&to, index, 0));
        });
        self.digest(self.keep_array(to.value, to.len), to.len);
    }

    /// A loop that gives new memory a few neighbouring values in each turn. A risky one leaves a gap.
    fn interleave(&self, from: &Entry) {
        let (ways, ty) = (self.dice.within(2..=4), self.pointee(from.value));
        let to = self.allocate(&ty, ways * from.len, self.any_home());
        let gap = self.risky().then(|| self.dice.below(ways));
        self.for_each(self.count(0, self.bounded(&Type::I32, from.len, from.len), from.len), |index| {
            let (read, first) = (self.load(self.at(from, index, 0)), self.with(BinaryOp::Mul, index, ways));
            for way in (0..ways).filter(|&way| Some(way) != gap) {
                self.store(self.mix(read, read), self.element(to, self.with(BinaryOp::Add, first, way)));
            }
        });
        self.digest(self.keep_array(to, ways * from.len), ways * from.len);
    }

    /// Computes in a wider type and cuts the result, as C does with bytes, and as products of words are formed.
    fn widened_loop(&self, to: &Entry) {
        let (from, ty) = (self.source_for(to), self.pointee(to.value));
        let wide = if ty.bits() < Some(32) { [Type::I32, Type::U32] } else { [Type::I128, Type::U128] };
        let wide = self.dice.pick(&wide);
        let op = self.dice.pick(&[BinaryOp::Add, BinaryOp::Mul]);
        let shift = if wide.is_signed() { BinaryOp::Ashr } else { BinaryOp::Lshr };
        let count = self.dice.below(wide.bits().unwrap_or(1).into());
        self.for_each(self.up_to(0, to.len.min(from.len)), |index| {
            let [left, right] = [to, &from].map(|it| self.convert(self.load(self.at(it, index, 0)), &wide));
            let shifted = self.with(shift, self.binary(op, left, right), count);
            self.store(self.convert(shifted, &ty), self.at(to, index, 0));
        });
    }

    /// A loop in one of whose turns the array ends or loses an element. That traps only if it is risky.
    fn disturbed_loop(&self, like: &Entry) {
        let (ty, len, home) = (self.pointee(like.value), like.len, self.dice.pick(&[Home::Here, Home::Heap]));
        let array = self.new_array(&ty, len, home);
        let harmful = self.risky_times(12);
        let count =
            Count { downward: false, ..self.count(0, self.bounded(&self.index_type(), len, len), len) };
        let turn = self.bounded(&self.type_of(count.end), if harmful { len / 2 } else { len - 1 }, len);
        let late = self.gep(array.value, &[self.amount(len - 1)]);
        if harmful && self.dice.percent(30) {
            self.perform(Op::Uninit(self.natural(late)));
        }
        let result = self.fold(count, &[self.value(&ty)], |index, sum| {
            let element = self.at(&array, index, 0);
            let sum = self.mix(sum[0], self.load(element));
            self.store(sum, element);
            self.when(self.compare(IntPredicate::Eq, index, turn), || match self.dice.below(3) {
                0 => self.release(array.value, home),
                1 => self.perform(Op::Uninit(self.natural(late))),
                _ => self.copy(late, self.slot(&ty), self.u64(1), 1),
            });
            if self.dice.percent(20) {
                self.observation();
            }
            vec![sum]
        });
        self.note(self.keep(result[0]));
    }
}
