//! Code that is meant to trap, for some inputs or all.

use ir::{
    Access, BinaryOp, Callee, CastOp, Initializer, IntPredicate, Op, Terminator, TrackedImport, Type, ValueId,
};

use super::Body;
use super::memory::Home;
use crate::world::{declare_storage, size_of};

impl Body<'_, '_> {
    pub(super) fn plain_fault(&self) {
        if !self.risky_times(if self.world.memory { 16 } else { 3 }) {
            return self.computation();
        }
        match (self.dice.below(5), self.world.bottomless) {
            (0..3, Some(id)) => {
                self.when(self.unlikely(), || _ = self.call(Callee::Direct(id), &[self.u64(0)]))
            }
            (0, _) => {
                self.exit_if(self.unlikely(), || _ = self.terminate(Terminator::Trap("unreachable".into())))
            }
            (1 | 2, _) => self.perform(Op::TrapIf(self.unlikely(), "assertion \"failed\"".into())),
            _ => {
                let Some(ty) = self.world.type_where(|ty| ty.signature().is_some()) else { return };
                self.call_pointer(self.select(
                    self.condition(),
                    self.emit(Op::NullFunction, ty.clone()),
                    self.value(&ty),
                ));
            }
        }
    }

    pub(super) fn memory_fault(&self) {
        if !self.risky_times(24) {
            return self.element_access();
        }
        let good = self.any_array();
        let bad = || self.bad_pointer(good.value, good.len);
        match self.dice.below(19) {
            0..3 | 16 | 17 => self.use_pointer(self.select(self.condition(), bad(), good.value)),
            3 | 4 => self.when(self.condition(), || self.use_pointer(bad())),
            5 => _ = self.keep_array(self.select(self.condition(), bad(), good.value), good.len),
            6 => self.wild_index(good.value),
            7 => self.misaligned_access(),
            8 | 18 => self.invalid_bool(),
            9 | 10 => self.forged_call(),
            11 => {
                let other = self.new_array(&self.pointee(good.value), 1, self.any_home()).value;
                self.keep(self.compare(
                    IntPredicate::Ult,
                    self.select(self.condition(), other, good.value),
                    good.value,
                ));
            }
            12 => {
                let block = self.new_array(&Type::U8, 24, self.any_home()).value;
                let [to, from] = [(); 2].map(|()| self.gep(block, &[self.bounded(&Type::U32, 0, 12)]));
                self.copy(to, from, self.bounded(&Type::U64, 0, 13), 1);
            }
            13 => self.when(self.unlikely(), || {
                self.alloca_here(&Type::array(Type::U64, 1 << self.dice.within(43..=60)));
            }),
            _ => {
                let block = self.allocate(&Type::U8, 8, self.any_home());
                self.release(self.gep(block, &[self.bounded(&Type::U32, 0, 1)]), self.any_home());
            }
        }
    }

    /// A pointer of the same type as `good` that cannot be written through, and mostly not read.
    fn bad_pointer(&self, good: ValueId, len: u64) -> ValueId {
        let (ty, element) = (self.type_of(good), self.pointee(good));
        match self.dice.below(9) {
            0 => self.null(&element),
            1 => self.cast(CastOp::IntToPtr, self.bounded(&self.index_type(), 1, 200), &ty),
            // With the C extension this address could regain whatever lies there later.
            2 if !self.world.c_extension => {
                self.cast(CastOp::IntToPtr, self.cast(CastOp::PtrToInt, good, &Type::U64), &ty)
            }
            3 => {
                let size = self.dice.pick(&[0, 1 << 46, 1 << 63, u64::MAX]);
                self.view(self.heap(TrackedImport::Malloc, &[self.amount(size)]), &element)
            }
            4 => self.gep(
                self.allocate(&element, len, self.any_home()),
                &[self.amount(self.dice.pick(&[0, len]))],
            ),
            5 | 6 if element.bits().is_some() => {
                let value = Initializer::Value(self.dice.constant(&element));
                let id = declare_storage(self.builder.borrow_mut().module(), element, value, true, 16);
                self.storage_address(id)
            }
            _ => {
                let home = self.dice.pick(&[Home::Here, Home::Heap]);
                let ended = self.new_array(&element, 1, home).value;
                self.release(ended, home);
                // Its place is taken again.
                self.new_array(&element, 1, home);
                ended
            }
        }
    }

    /// Any operation on a pointer. Its result is often unused.
    pub(super) fn use_pointer(&self, pointer: ValueId) {
        let element = self.pointee(pointer);
        let size = || self.with(BinaryOp::Mul, self.bounded(&Type::U64, 0, 1), size_of(&element));
        let other = || self.dice.shuffled([pointer, self.array_of(&element).value]);
        match self.dice.below(14) {
            0 => _ = self.load(pointer),
            1 => self.note(pointer),
            2..5 => self.store(self.lasting(&element), pointer),
            5 => _ = self.gep(pointer, &[self.index(2)]),
            6 => self.perform(Op::Uninit(self.natural(pointer))),
            7 => self.set(pointer, self.int(&Type::U8, 0), size(), 1),
            8 => self.free(pointer),
            9 => self.perform(Op::LifetimeEnd(pointer)),
            10 => _ = self.heap(TrackedImport::Realloc, &[self.bytes(pointer), self.amount(8)]),
            kind => match other()[..] {
                [a, b] if kind == 11 => self.copy(a, b, size(), 1),
                [a, b] if kind == 12 => _ = self.keep(self.compare(self.dice.pick(IntPredicate::ALL), a, b)),
                [a, b] => _ = self.emit(Op::PtrDiff(a, b), Type::I128),
                _ => {}
            },
        }
    }

    /// A `gep` by a huge index, whose second step may undo the first.
    fn wild_index(&self, good: ValueId) {
        let ty = self.dice.pick(&[Type::I64, Type::U64, Type::I128, Type::U128]);
        let huge = self.dice.pick(&[1i128 << 32, 1 << 47, 1 << 61, 1 << 63, 1 << 64, i128::MIN]);
        let index = self.select(self.condition(), self.int(&ty, huge), self.value(&ty));
        let back = self.emit(Op::Unary(ir::UnaryOp::Neg, index), ty);
        match self.dice.flip() {
            true => self.gep(good, &[self.dice.pick(&[index, back])]),
            false => self.gep(self.view(good, &Type::array(self.pointee(good), 1)), &[index, back]),
        };
    }

    fn misaligned_access(&self) {
        let block = self.new_array(&Type::U128, 2, self.any_home()).value;
        let ty = self.dice.number_type();
        let pointer = self.view(self.gep(self.bytes(block), &[self.bounded(&Type::U32, 0, 8)]), &ty);
        let access = Access { pointer, align: self.dice.pick(&[2, 4, 8, 16]) };
        match self.dice.below(3) {
            0 => self.store_to(self.value(&ty), access),
            1 => self.set(pointer, self.value(&Type::U8), self.bounded(&Type::U64, 0, 3), access.align),
            _ => _ = self.load_from(access),
        }
    }

    fn invalid_bool(&self) {
        let ty = self.dice.pick(&[
            Type::Bool,
            Type::tuple(vec![Type::U16, Type::Bool]),
            Type::array(Type::Bool, 3),
        ]);
        let slot = self.slot(&ty);
        self.set(slot, self.bounded(&Type::U8, 0, 3), self.u64(size_of(&ty)), 1);
        self.keep(self.load(slot));
    }

    /// Calls what a cell holds: a number, a data pointer, or a function of another signature.
    fn forged_call(&self) {
        let Some(ty) = self.world.type_where(|ty| ty.signature().is_some()) else { return };
        let cell = self.slot_with(self.value(&ty));
        self.when(self.condition(), || {
            let forged = match self.dice.below(4) {
                0 => self.bounded(&Type::U64, 0, 2),
                1 => self.any_array().value,
                // No target has this function's signature, unless a call of it is harmless.
                _ => self.address_of(self.world.observe),
            };
            self.store(forged, self.view(cell, &self.type_of(forged)));
        });
        match self.dice.percent(85) {
            true => _ = self.call_pointer(self.load(cell)),
            false => _ = self.gep(self.load(self.view(cell, &Type::ptr(Type::U8))), &[self.u64(0)]),
        }
    }
}
