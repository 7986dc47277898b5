//! What C may do without harm: pointers that stray, values that move while unset, and locals of blocks.

use ir::{BinaryOp, CastOp, IntPredicate, Op, Ordering, Type, UnaryOp, ValueId};

use super::memory::Home;
use super::{Body, Entry};
use crate::dice::width;
use crate::world::size_of;

impl Body<'_, '_> {
    pub(super) fn offset(&self, pointer: ValueId, bytes: ValueId) -> ValueId {
        self.emit(Op::Offset(pointer, bytes), self.type_of(pointer))
    }

    /// The bytes in that many of the pointer's elements, wrapping.
    pub(super) fn stride(&self, pointer: ValueId, elements: ValueId) -> ValueId {
        self.with(BinaryOp::Mul, self.convert(elements, &Type::I64), size_of(&self.pointee(pointer)))
    }

    /// Leaves an array, travels, and comes back unless it is risky.
    pub(super) fn stray_pointer(&self) {
        let Entry { value: first, len, .. } = self.any_array();
        let far = self.dice.pick(&[1, 2, 1 << 16, 1 << 31, 1 << 32, 1 << 44, 1 << 47, 1 << 60]);
        let away = match self.dice.below(4) {
            0 => self.value(&Type::I64),
            1 => self.int(&Type::I64, -far),
            2 => self.int(&Type::I64, far + i128::from(len) - 1),
            _ => self.with(BinaryOp::Sub, self.bounded(&Type::I64, 0, len + 8), 4),
        };
        let mut stray = self.offset(first, self.stride(first, away));
        if self.dice.flip() {
            let cell = self.allocate(&self.type_of(stray), 1, self.any_home());
            self.store(stray, cell);
            stray = self.load(cell);
        }
        let distance = self.binary(BinaryOp::Sub, self.address(stray), self.address(first));
        self.note(distance);
        let at = |index| {
            let back = self.binary(BinaryOp::Sub, self.convert(index, &Type::I64), away);
            self.offset(stray, self.stride(first, back))
        };
        match self.dice.below(3) {
            _ if self.risky_times(8) => self.touch(stray),
            0 if self.affords(len * 16) => {
                self.for_each_index(len + u64::from(self.risky_times(4)), |index| self.touch(at(index)))
            }
            1 => {
                let (left, right) =
                    (self.address(at(self.index(len + 1))), self.address(at(self.index(len + 1))));
                self.keep(self.compare(self.dice.pick(IntPredicate::ALL), left, right));
            }
            _ => self.touch(at(self.index(len))),
        }
        if self.risky_times(2) {
            let near_null = self.dice.pick(&[0, 8, 4096, 65_520, 65_536, -16]);
            let member = self.offset(self.null(&Type::U64), self.int(&Type::I64, near_null));
            self.when(self.unlikely(), || self.touch(member));
        }
    }

    fn address(&self, pointer: ValueId) -> ValueId {
        self.cast(CastOp::Address, pointer, &Type::U64)
    }

    /// An access whose outcome depends only on where the pointer lies in its own allocation.
    fn touch(&self, pointer: ValueId) {
        let element = self.pointee(pointer);
        match self.dice.below(5) {
            0 | 1 if element.bits().is_some() => self.store(self.value(&element), pointer),
            2 => self.copy(self.slot(&element), pointer, self.amount(size_of(&element)), 1),
            _ => self.note_parts(pointer),
        }
    }

    /// Moves a scalar that may never have been written, and uses it where it was, unless that is risky.
    pub(super) fn unset_move(&self) {
        let scalar = |ty: &Type| !ty.is_aggregate() && ty.bits() != Some(1);
        let ty = self.world.type_where(scalar).unwrap_or(Type::I32);
        let home = || if self.dice.percent(70) { Home::Frame } else { self.any_home() };
        let (mut cell, is_set) = (self.allocate(&ty, 1, home()), self.condition());
        self.when(is_set, || self.store(self.value(&ty), cell));
        for _ in 0..self.dice.within(1..=3) {
            let moved = self.travel(self.load_partial(cell));
            let moved_type = self.type_of(moved);
            cell = self.allocate(&moved_type, 1, home());
            if self.dice.percent(30) {
                self.store(self.value(&moved_type), cell);
            }
            self.store_partial(moved, cell);
        }
        match self.pointee(cell) {
            _ if self.risky_times(8) => self.note_parts(cell),
            ty if ty.is_integer() && self.dice.flip() => {
                self.perform(Op::Settle(self.natural(cell)));
                self.note_parts(cell);
            }
            ty if self.zero_unset && !ty.is_pointer() => self.note_parts(cell),
            _ => self.when(is_set, || self.note_parts(cell)),
        }
    }

    fn load_partial(&self, pointer: ValueId) -> ValueId {
        self.emit(Op::LoadPartial(self.natural(pointer)), self.pointee(pointer))
    }

    fn store_partial(&self, value: ValueId, pointer: ValueId) {
        self.perform(Op::Store { value, to: self.natural(pointer), volatile: false });
    }

    /// Passes a partial scalar through something that only moves it.
    fn travel(&self, value: ValueId) -> ValueId {
        let ty = self.type_of(value);
        match self.dice.below(6) {
            0 => self.emit(Op::Unary(UnaryOp::Mov, value), ty),
            1 => {
                let arms = self.dice.shuffled([value, self.value(&ty)]);
                self.select(self.condition(), arms[0], arms[1])
            }
            2 => {
                let count = self.count(0, self.bounded(&Type::I32, 0, 3), 3);
                self.fold(count, &[value, self.value(&ty)], |_, pair| vec![pair[1], pair[0]])[0]
            }
            3 | 4 if ty.is_pointer() => {
                self.cast(CastOp::PtrCast, self.cast(CastOp::PtrCast, value, &Type::ptr(Type::Void)), &ty)
            }
            3 | 4 => self.partial_cast(value).map_or(value, |(_, converted)| converted),
            _ => value,
        }
    }

    /// Converts a partial number to some other type, if that needs no look at it.
    pub(super) fn partial_cast(&self, value: ValueId) -> Option<(CastOp, ValueId)> {
        let (from, to) = (self.type_of(value), self.dice.number_type());
        let op = match width(&from).cmp(&width(&to)) {
            std::cmp::Ordering::Equal => CastOp::Bitcast,
            _ if from.is_float() || to.is_float() || width(&to) == 1 => return None,
            std::cmp::Ordering::Less => self.dice.pick(&[CastOp::Zext, CastOp::Sext]),
            std::cmp::Ordering::Greater => CastOp::Trunc,
        };
        Some((op, self.cast(op, value, &to)))
    }

    pub(super) fn atomic_access(&self) {
        use Ordering::*;
        let fits = |ty: &Type| ty.is_pointer() || ty.is_integer() && width(ty) <= 64;
        let Entry { value: first, len, .. } = self.array(fits, &Type::U32);
        let (ty, any) = (self.pointee(first), || self.natural(self.gep(first, &[self.index(len)])));
        for _ in 0..self.dice.within(1..=3) {
            match self.dice.below(if ty.bits() == Some(1) { 5 } else { 9 }) {
                5 | 6 => {
                    let op =
                        if ty.is_pointer() { ir::AtomicOp::Xchg } else { self.dice.pick(ir::AtomicOp::ALL) };
                    let (value, ordering) = (self.lasting(&ty), self.dice.pick(Ordering::ALL));
                    self.keep(self.emit(Op::AtomicRmw { op, value, at: any(), ordering }, ty.clone()));
                }
                7 | 8 => {
                    let (at, value, ordering) = (any(), self.lasting(&ty), self.dice.pick(Ordering::ALL));
                    // Two pointers may have one address on one engine only, so they are compared with themselves.
                    let expected = match ty.is_pointer() || self.dice.below(2) == 0 {
                        true => self.emit(Op::AtomicLoad(at, Relaxed), ty.clone()),
                        false => self.lasting(&ty),
                    };
                    self.keep(self.emit(Op::AtomicCas { expected, value, at, ordering }, ty.clone()));
                }
                0 => {
                    self.perform(Op::Prefetch(any().pointer));
                    self.perform(Op::Fence(self.dice.pick(&[Acquire, Release, AcqRel, SeqCst])))
                }
                1 | 2 => {
                    let ordering = self.dice.pick(&[Relaxed, Release, SeqCst]);
                    self.perform(Op::AtomicStore { value: self.lasting(&ty), to: any(), ordering });
                }
                _ => {
                    _ =
                        self.keep(self.emit(
                            Op::AtomicLoad(any(), self.dice.pick(&[Relaxed, Acquire, SeqCst])),
                            ty.clone(),
                        ))
                }
            }
        }
    }

    /// A local of a loop's body, as a C front end writes it. A risky pointer to it outlives its turn.
    pub(super) fn block_local(&self) {
        const TURNS: u64 = 4;
        let element = self.world.scalar_type();
        let len = self.span(&element);
        if !self.affords(TURNS * (40 + len * 8)) {
            return self.computation();
        }
        let earlier = self.allocate(&Type::ptr(element.clone()), 1, self.any_home());
        self.store(self.new_array(&element, 1, Home::Frame).value, earlier);
        self.for_each(self.count(0, self.bounded(&self.index_type(), 1, TURNS), TURNS), |turn| {
            let local = self.alloca_here(&Type::array(element.clone(), len));
            let first = self.part(local, 0);
            if self.risky_times(4) {
                self.note(self.load(earlier));
            }
            let fill = || {
                self.for_each_index(len, |index| {
                    self.store(self.varying(index, &element), self.element(first, index))
                })
            };
            match self.risky_times(4) {
                true => {
                    self.when(self.compare(IntPredicate::Eq, turn, self.int(&self.type_of(turn), 0)), fill)
                }
                false => fill(),
            }
            self.store(first, earlier);
            self.keep_array(first, len);
            self.statements(self.dice.below(3));
            self.note(first);
            let end = || self.perform(Op::LifetimeEnd(local));
            if self.dice.flip() {
                return end();
            }
            // Each way out of a block has an end of its own.
            let (ways, join) = ([self.block("leave"), self.block("leave")], self.block("left"));
            self.cbr(self.condition(), ways[0], ways[1]);
            for way in ways {
                self.enter(way);
                end();
                self.br(join);
            }
            self.enter(join);
        });
        if self.risky_times(4) {
            self.note(self.load(earlier));
        }
    }
}
