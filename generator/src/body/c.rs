//! What the C extension adds.

use ir::{Access, BinaryOp, CastOp, Op, Type};

use super::Body;
use super::values::parts;
use crate::world::{align_of, size_of};

impl Body<'_, '_> {
    /// Reads the further arguments as `va_arg` does once the registers are used up.
    pub(super) fn read_variadic(&self, extra: &[Type]) {
        let bytes = Type::ptr(Type::U8);
        let list = self.slot(&Type::structure(vec![Type::U32, Type::U32, bytes.clone(), bytes]));
        self.perform(Op::VaStart(list));
        (0..2).for_each(|field| self.note(self.load(self.part(list, field))));
        let area = self.load(self.part(list, 2));
        let mut offset = 0u64;
        for ty in extra {
            offset = offset.next_multiple_of(align_of(ty).into());
            self.note(self.keep(self.load(self.view(self.gep(area, &[self.u64(offset)]), ty))));
            offset += size_of(ty).next_multiple_of(8);
        }
        if self.risky() {
            self.load(self.gep(area, &[self.u64(offset)]));
        }
    }

    /// Moves an aggregate by value of which only one part has been written.
    pub(super) fn partial_value(&self) {
        let Some(ty) = self.world.type_where(|ty| parts(ty) > 0) else { return };
        let written = self.dice.below(parts(&ty));
        let partial = || {
            let slot = self.slot(&ty);
            self.store_parts(self.part(slot, written), &|part| self.value(part));
            self.emit(Op::LoadPartial(self.natural(slot)), ty.clone())
        };
        let value = match self.dice.below(3) {
            0 => partial(),
            1 => self.select(self.condition(), partial(), self.value(&ty)),
            _ => {
                let count = self.count(0, self.bounded(&Type::I32, 0, 2), 2);
                self.fold(count, &[self.value(&ty)], |_, _| vec![partial()])[0]
            }
        };
        let read = if self.risky_times(8) { self.dice.below(parts(&ty)) } else { written };
        if matches!(ty, Type::Tuple(_)) && self.dice.flip() {
            self.note(self.extract(value, read as u32));
        } else {
            let copy = self.slot_with(self.value(&ty));
            self.store(value, copy);
            self.note_parts(self.part(copy, read));
        }
    }

    /// Takes a pointer to something live apart, and puts it together again.
    pub(super) fn address_round_trip(&self) {
        let element = self.world.number_type();
        let (pointer, offset) = match self.dice.among(&self.world.targets) {
            Some(target) if self.dice.percent(30) => (self.address_of(target.0), 0),
            _ => (self.new_array(&element, 3, self.any_home()).value, self.dice.below(3) * size_of(&element)),
        };
        let ty = self.type_of(pointer);
        self.note(match self.dice.below(3) {
            0 => {
                let address =
                    self.with(BinaryOp::Add, self.cast(CastOp::PtrToInt, pointer, &Type::U64), offset);
                self.cast(CastOp::Regain, address, &ty)
            }
            1 => self.cast(CastOp::PtrCast, self.cast(CastOp::PtrCast, pointer, &Type::ptr(Type::Void)), &ty),
            _ => {
                let (from, to) = (self.slot_with(pointer), self.slot(&ty));
                self.for_each_index(8, |index| {
                    self.store(
                        self.load(self.gep(self.bytes(from), &[index])),
                        self.gep(self.bytes(to), &[index]),
                    );
                });
                self.load_from(Access { pointer: to, align: 8 })
            }
        });
    }

    /// Compares functions, or pointers that lie inside live allocations.
    pub(super) fn address_comparison(&self) {
        let choices = match self.dice.among(&self.world.targets) {
            Some((_, signature)) if self.dice.flip() => {
                let any = || self.address_of(self.world.target(signature));
                [any(), any(), self.emit(Op::NullFunction, Type::fn_ptr(signature.clone()))]
            }
            _ => {
                let any = || self.allocate(&Type::U16, 2, self.any_home());
                let first = any();
                [
                    first,
                    self.dice.pick(&[any(), self.gep(first, &[self.bounded(&Type::U8, 0, 1)])]),
                    self.null(&Type::U16),
                ]
            }
        };
        let operand = || self.select(self.condition(), self.dice.pick(&choices), self.dice.pick(&choices));
        self.keep(self.emit(Op::SameAddress(operand(), operand()), Type::Bool));
    }
}
