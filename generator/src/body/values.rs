//! Finding or making a value of any type, and making one observable.

use ir::{BinaryOp, Callee, CastOp, IntPredicate, Op, StorageId, Type, ValueId};

use super::memory::Home;
use super::{Body, Entry, Role};
use crate::dice::width;
use crate::world::Data;

/// Whether the type is, or holds by value, one that meets the condition.
pub fn contains(ty: &Type, condition: &impl Fn(&Type) -> bool) -> bool {
    match ty {
        Type::Array(element, _) => contains(element, condition),
        Type::Struct(fields) | Type::Tuple(fields) => {
            fields.types().iter().any(|field| contains(field, condition))
        }
        scalar => condition(scalar),
    }
}

/// How many fields or elements the type has.
pub fn parts(ty: &Type) -> u64 {
    match ty {
        Type::Array(_, len) => *len,
        _ => ty.fields().map_or(0, |fields| fields.types().len() as u64),
    }
}

impl Body<'_, '_> {
    /// Puts a value into the pool.
    pub(super) fn keep(&self, value: ValueId) -> ValueId {
        let len = self.type_of(value).pointee().map_or(0, |element| self.span(element));
        self.keep_array(value, len)
    }

    pub(super) fn keep_array(&self, value: ValueId, len: u64) -> ValueId {
        let entry = Entry { value, ty: self.type_of(value), len };
        self.pool.borrow_mut().push(entry);
        value
    }

    /// How many elements lie behind each pointer of this pointee that is passed around.
    pub(super) fn span(&self, element: &Type) -> u64 {
        if element.bits().is_some() { self.world.span } else { 1 }
    }

    /// A pooled value that meets the condition, often the newest.
    pub(super) fn pooled(&self, condition: impl Fn(&Entry) -> bool) -> Option<Entry> {
        let pool = self.pool.borrow();
        let mut fitting = pool.iter().filter(|entry| condition(entry));
        if self.dice.percent(40) { fitting.next_back() } else { self.dice.among(fitting) }.cloned()
    }

    pub(super) fn value(&self, ty: &Type) -> ValueId {
        let len = ty.pointee().map_or(0, |element| self.span(element));
        let is_number = ty.bits().is_some();
        match self.pooled(|entry| entry.ty == *ty && entry.len >= len) {
            Some(entry) if self.dice.percent(if is_number { 75 } else { 90 }) => entry.value,
            _ if is_number => match self.pooled(|entry| entry.ty.bits().is_some()) {
                Some(entry) if self.dice.percent(40) => self.convert(entry.value, ty),
                _ => self.literal(self.dice.constant(ty)),
            },
            _ => match ty {
                Type::Ptr(element) => {
                    self.new_array(element, len + self.dice.below(3), self.any_home()).value
                }
                Type::FnPtr(signature) => self.address_of(self.world.target(signature)),
                _ => self.assemble(ty, &|part| self.value(part)),
            },
        }
    }

    pub(super) fn values(&self, types: &[Type]) -> Vec<ValueId> {
        types.iter().map(|ty| self.value(ty)).collect()
    }

    /// A value that may outlive the call, unless it is risky.
    pub(super) fn lasting(&self, ty: &Type) -> ValueId {
        match ty {
            _ if !contains(ty, &|part| part.pointee().is_some()) || self.risky() => self.value(ty),
            Type::Ptr(element) => self.new_array(element, self.span(element), Home::Heap).value,
            _ => self.assemble(ty, &|part| self.lasting(part)),
        }
    }

    fn assemble(&self, ty: &Type, scalar: &dyn Fn(&Type) -> ValueId) -> ValueId {
        let slot = self.slot(ty);
        self.store_parts(slot, scalar);
        self.load(slot)
    }

    /// Gives each scalar of the pointee a value.
    pub(super) fn store_parts(&self, pointer: ValueId, scalar: &dyn Fn(&Type) -> ValueId) {
        let ty = self.pointee(pointer);
        if !ty.is_aggregate() {
            self.store(scalar(&ty), pointer);
        } else if parts(&ty) > 4 {
            self.for_each_index(parts(&ty), |index| {
                self.store_parts(self.gep(pointer, &[self.u64(0), index]), scalar)
            });
        } else {
            let order = self.dice.shuffled(0..parts(&ty));
            order.into_iter().for_each(|index| self.store_parts(self.part(pointer, index), scalar));
        }
    }

    /// A number or `bool` as another, without a trap.
    pub(super) fn convert(&self, value: ValueId, to: &Type) -> ValueId {
        let from = self.type_of(value);
        let op = match (&from, to) {
            _ if from == *to => return value,
            (_, Type::Bool) => {
                let low_bit = self.with(BinaryOp::And, self.convert(value, &Type::U8), 1);
                return self.compare(IntPredicate::Ne, low_bit, self.int(&Type::U8, 0));
            }
            (Type::Bool, _) if to.is_integer() && *to != Type::I1 => CastOp::Zext,
            (Type::Bool, _) => return self.convert(self.convert(value, &Type::U8), to),
            _ if from.is_float() && to.is_float() && width(&from) < width(to) => CastOp::Fext,
            _ if from.is_float() && to.is_float() => CastOp::Ftrunc,
            _ if width(&from) == width(to) && (!to.is_float() || self.dice.percent(20)) => CastOp::Bitcast,
            (Type::F80, Type::U128) => CastOp::Bitcast,
            _ if from.is_float() => {
                let bits = Type::int(width(&from).next_power_of_two(), false)
                    .expect("an integer of each float's width");
                return self.convert(self.convert(value, &bits), to);
            }
            _ if to.is_float() && from.is_signed() => CastOp::ItofS,
            _ if to.is_float() => CastOp::ItofU,
            _ if width(&from) > width(to) => CastOp::Trunc,
            _ if from.is_signed() => CastOp::Sext,
            _ => CastOp::Zext,
        };
        self.cast(op, value, to)
    }

    /// A number from `low` to `high`, often a constant.
    pub(super) fn bounded(&self, ty: &Type, low: u64, high: u64) -> ValueId {
        let offset = match self.dice.below(10) {
            0..4 => return self.int(ty, self.dice.within(low..=high)),
            4..6 => return self.convert(self.opaque(self.dice.within(low..=high)), ty),
            6 => self.with(BinaryOp::And, self.value(&Type::U32), (1 << (high - low + 1).ilog2()) - 1),
            _ => self.with(BinaryOp::Urem, self.value(&Type::U32), high - low + 1),
        };
        self.convert(if low == 0 { offset } else { self.with(BinaryOp::Add, offset, low) }, ty)
    }

    /// A `u64` whose value an optimiser cannot know.
    pub(super) fn opaque(&self, value: u64) -> ValueId {
        let from = self.natural(self.storage_address(self.world.zero));
        self.with(BinaryOp::Add, self.emit(Op::Load { from, volatile: true }, Type::U64), value)
    }

    /// A `u64` that is a constant or opaque.
    pub(super) fn amount(&self, value: u64) -> ValueId {
        if self.dice.percent(70) { self.u64(value) } else { self.opaque(value) }
    }

    pub(super) fn storage_address(&self, id: StorageId) -> ValueId {
        self.builder.borrow_mut().global_addr(id)
    }

    /// A pointer to the first element of storage.
    pub(super) fn data_address(&self, data: &Data) -> ValueId {
        let whole = self.storage_address(data.id);
        if data.len == 1 { whole } else { self.part(whole, 0) }
    }

    /// Makes what the call observes depend on the value.
    pub(super) fn note(&self, value: ValueId) {
        let Some(checksum) = self.checksum.get() else { return };
        let ty = self.type_of(value);
        match ty {
            Type::Ptr(_) => self.note(self.load(value)),
            Type::FnPtr(_) => self.call_pointer(value).into_iter().for_each(|result| self.note(result)),
            Type::Tuple(_) if self.dice.percent(80) => {
                (0..parts(&ty) as u32).for_each(|index| self.note(self.extract(value, index)));
            }
            _ if ty.is_aggregate() => self.note_parts(self.slot_with(value)),
            _ => {
                let mixed = self.with(BinaryOp::Mul, self.load(checksum), 1_000_003);
                self.store(self.binary(BinaryOp::Add, mixed, self.hash(value)), checksum);
            }
        }
    }

    /// Notes up to three fields or elements of the pointee.
    pub(super) fn note_parts(&self, pointer: ValueId) {
        let ty = self.pointee(pointer);
        if !ty.is_aggregate() {
            return self.note(self.load(pointer));
        }
        let some = self.dice.shuffled(0..parts(&ty)).into_iter().take(3);
        some.for_each(|index| self.note_parts(self.part(pointer, index)));
    }

    /// A `u64` that depends on every bit of a number.
    fn hash(&self, value: ValueId) -> ValueId {
        let low = self.convert(value, &Type::U64);
        if width(&self.type_of(value)) <= 64 {
            return low;
        }
        let value = self.convert(value, &Type::U128);
        let high = self.convert(self.with(BinaryOp::Lshr, value, 64), &Type::U64);
        self.binary(BinaryOp::Add, low, self.with(BinaryOp::Mul, high, 0x9e37_79b1_u32))
    }

    pub(super) fn publish_checksum(&self) {
        if let Some(checksum) = self.checksum.get().filter(|_| self.role != Role::Worker) {
            self.call(Callee::Direct(self.world.observe), &[self.load(checksum)]);
        }
    }

    pub(super) fn observation(&self) {
        match self.dice.flip() || self.role == Role::Worker {
            true => self.publish_checksum(),
            false => {
                _ = self.call(
                    Callee::Direct(self.world.observe),
                    &[self.hash(self.value(&self.world.scalar_type()))],
                )
            }
        }
    }
}
