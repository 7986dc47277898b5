//! Allocations, and accesses through pointers of any origin.

use ir::{Access, BinaryOp, IntPredicate, Op, TrackedImport, Type, ValueId};

use super::loops::Count;
use super::values::contains;
use super::{Body, Entry};
use crate::world::{align_of, size_of};

/// Where an allocation lives.
#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    /// An `alloca` of the entry block.
    Frame,
    /// An `alloca` in the current block.
    Here,
    Heap,
}

impl Body<'_, '_> {
    pub(super) fn any_home(&self) -> Home {
        self.dice.pick(&[Home::Frame, Home::Frame, Home::Here, Home::Heap])
    }

    pub(super) fn alloca_here(&self, ty: &Type) -> ValueId {
        let align = if self.dice.percent(20) { self.dice.pick(&[1, 32, 64, 4096]) } else { align_of(ty) };
        self.emit(Op::Alloca { align }, Type::ptr(ty.clone()))
    }

    /// A pointer to the first of `len` elements without a value.
    pub(super) fn allocate(&self, element: &Type, len: u64, home: Home) -> ValueId {
        let size = || self.amount(len * size_of(element));
        let bytes = match home {
            Home::Frame if len == 1 => return self.slot(element),
            Home::Frame => return self.part(self.slot(&Type::array(element.clone(), len)), 0),
            Home::Here if self.world.c_extension && self.dice.flip() => self.emit(
                Op::AllocaBytes { len: size(), align: self.dice.pick(&[16, 128]) },
                Type::ptr(Type::U8),
            ),
            Home::Here => self.alloca_here(&Type::array(element.clone(), len)),
            Home::Heap => match self.dice.below(10) {
                0 => self
                    .heap(TrackedImport::AlignedAlloc, &[self.u64(self.dice.pick(&[16, 64, 256])), size()]),
                1 => self.heap(TrackedImport::Realloc, &[self.null(&Type::U8), size()]),
                _ => self.heap(TrackedImport::Malloc, &[size()]),
            },
        };
        self.view(bytes, element)
    }

    /// Ends what [`Self::allocate`] made.
    pub(super) fn release(&self, pointer: ValueId, home: Home) {
        if home == Home::Heap { self.free(pointer) } else { self.perform(Op::LifetimeEnd(pointer)) }
    }

    /// An array whose elements have values, unless it is risky. It is not pooled.
    pub(super) fn new_array(&self, element: &Type, len: u64, home: Home) -> Entry {
        let zero_is_valid = !contains(element, &Type::is_pointer);
        let entry = |value| Entry { value, ty: self.type_of(value), len };
        if home == Home::Heap && zero_is_valid && self.dice.percent(25) {
            let zeros = self.heap(TrackedImport::Calloc, &[self.amount(len), self.u64(size_of(element))]);
            return entry(self.view(zeros, element));
        }
        let first = self.allocate(element, len, home);
        let scalar = |ty: &Type| if home == Home::Heap { self.lasting(ty) } else { self.value(ty) };
        let fill = |index| match element.bits() {
            Some(_) => self.store(self.varying(index, element), self.element(first, index)),
            None => self.store_parts(self.element(first, index), &scalar),
        };
        let filled = len - u64::from(self.risky());
        match self.dice.below(6) {
            _ if zero_is_valid && (self.dice.percent(20) || !self.affords(len * 12)) => {
                let has_bool = contains(element, &|part| *part == Type::Bool);
                let byte = if has_bool { self.bounded(&Type::U8, 0, 1) } else { self.value(&Type::U8) };
                self.set(first, byte, self.amount(filled * size_of(element)), align_of(element));
            }
            _ if len == 1 || (len < 5 && element.bits().is_some()) => {
                self.dice.shuffled(0..filled).into_iter().for_each(|index| fill(self.u64(index)));
            }
            0 => {
                for start in self.dice.shuffled(0..2) {
                    let count = self.count(start, self.bounded(&self.index_type(), filled, filled), len / 2);
                    self.for_each(Count { step: 2, downward: false, ..count }, fill);
                }
            }
            _ => self.for_each_index(filled, fill),
        }
        entry(first)
    }

    /// A number that differs from index to index.
    pub(super) fn varying(&self, index: ValueId, ty: &Type) -> ValueId {
        match self.convert(index, ty) {
            plain if *ty == Type::Bool || self.dice.percent(30) => plain,
            plain => self.accumulate(plain, self.value(ty)),
        }
    }

    /// The address of an element, whose index may be widened first.
    pub(super) fn element(&self, first: ValueId, index: ValueId) -> ValueId {
        self.gep(first, &[if self.dice.percent(30) { self.convert(index, &Type::I64) } else { index }])
    }

    /// An array whose element type meets the condition: a pooled one, storage, or a new one of `otherwise`.
    pub(super) fn array(&self, condition: impl Fn(&Type) -> bool, otherwise: &Type) -> Entry {
        let stored =
            self.data().iter().filter(|data| condition(&data.element) && (!data.readonly || self.risky()));
        match (self.pooled(|entry| entry.ty.pointee().is_some_and(&condition)), self.dice.among(stored)) {
            (Some(entry), _) if self.dice.percent(75) => return entry,
            (_, Some(data)) if self.dice.percent(if data.len > 1 { 60 } else { 10 }) => {
                self.keep_array(self.data_address(data), data.len)
            }
            _ => self.pool_new_array(otherwise, self.any_home()),
        };
        self.pool.borrow().last().expect("just pooled").clone()
    }

    pub(super) fn array_of(&self, element: &Type) -> Entry {
        self.array(|ty| ty == element, element)
    }

    pub(super) fn any_array(&self) -> Entry {
        self.array(|_| true, &self.element_type())
    }

    pub(super) fn element_type(&self) -> Type {
        self.world.type_where(|ty| size_of(ty) > 0).unwrap_or(Type::U8)
    }

    fn pool_new_array(&self, element: &Type, home: Home) -> ValueId {
        let array = self.new_array(element, self.span(element) + self.dice.below(4), home);
        self.keep_array(array.value, array.len)
    }

    /// Pools a new array, or the tail of one.
    pub(super) fn allocation(&self) {
        if self.dice.flip() {
            self.pool_new_array(&self.element_type(), self.any_home());
        } else {
            let Entry { value, len, .. } = self.any_array();
            let skipped = self.dice.below(len.min(4));
            self.keep_array(self.gep(value, &[self.amount(skipped)]), len - skipped);
        }
    }

    /// An index into `len` elements, or near them if it is risky.
    pub(super) fn index(&self, len: u64) -> ValueId {
        match self.risky() {
            true => self.with(BinaryOp::Sub, self.bounded(&Type::I64, 0, len + 6), 2),
            false => self.bounded(&self.index_type(), 0, len - 1),
        }
    }

    pub(super) fn element_access(&self) {
        let Entry { value, len, .. } = self.any_array();
        let mut indices = vec![self.index(len)];
        self.descend(&self.pointee(value), &mut indices);
        let pointer =
            if len == 1 && self.dice.percent(30) { self.gep(value, &[]) } else { self.gep(value, &indices) };
        if self.dice.percent(15) {
            let new = self.lasting(&self.pointee(pointer));
            self.perform(Op::Uninit(self.natural(pointer)));
            self.store(new, pointer);
        }
        self.update(pointer, &|ty| self.lasting(ty));
    }

    /// Reads or writes an array of numbers as another type, at any byte.
    pub(super) fn punned_access(&self) {
        let array = self.array(|ty| ty.is_integer() || ty.is_float(), &self.world.number_type());
        let size = array.len * size_of(&self.pointee(array.value));
        let plain = |ty: &Type| !contains(ty, &|part| part.is_pointer() || *part == Type::Bool);
        let ty = self
            .world
            .type_where(plain)
            .filter(|_| self.dice.flip())
            .unwrap_or_else(|| self.dice.number_type());
        let Some(last) = size.checked_sub(size_of(&ty)) else { return };
        let access = Access {
            pointer: self.view(self.gep(self.bytes(array.value), &[self.index(last + 1)]), &ty),
            align: 1,
        };
        if self.dice.flip() {
            self.store_to(self.value(&ty), access);
            self.digest(array.value, array.len);
        } else {
            self.keep(self.load_from(access));
        }
    }

    /// Copies, moves or sets whole elements.
    pub(super) fn block_operation(&self) {
        let from = self.any_array();
        let element = self.pointee(from.value);
        let size = |len| self.with(BinaryOp::Mul, len, size_of(&element));
        let to = match self.dice.below(4) {
            0 if contains(&element, &Type::is_pointer) || self.dice.percent(70) => {
                let home = self.any_home();
                let mut copy = self.allocate(&element, from.len, home);
                self.copy(copy, from.value, size(self.amount(from.len)), align_of(&element));
                if home == Home::Heap {
                    let larger = size(self.amount(from.len + self.dice.pick(&[0, 1, 50])));
                    copy =
                        self.view(self.heap(TrackedImport::Realloc, &[self.bytes(copy), larger]), &element);
                }
                Entry { value: self.keep_array(copy, from.len), ..from }
            }
            1 if element.is_integer() || element.is_float() => {
                self.set(
                    from.value,
                    self.value(&Type::U8),
                    size(self.index_u64(from.len + 1)),
                    align_of(&element),
                );
                from
            }
            _ => {
                let to = self.array_of(&element);
                let len = self.dice.within(1..=to.len.min(from.len));
                let start =
                    |array: &Entry| self.bytes(self.gep(array.value, &[self.index(array.len - len + 1)]));
                let arguments = [start(&to), start(&from), size(self.amount(len))];
                match self.risky() {
                    true => self.copy(arguments[0], arguments[1], arguments[2], align_of(&element)),
                    false => _ = self.tracked(TrackedImport::Memmove, &arguments),
                }
                to
            }
        };
        self.digest(to.value, to.len);
    }

    fn index_u64(&self, len: u64) -> ValueId {
        self.convert(self.index(len), &Type::U64)
    }

    pub(super) fn pointer_comparison(&self) {
        let array = self.any_array();
        let element = self.pointee(array.value);
        let inside = |array: &Entry| self.gep(array.value, &[self.index(array.len + 1)]);
        let (related, equality) = (self.dice.flip(), self.dice.pick(&[IntPredicate::Eq, IntPredicate::Ne]));
        let other = match related {
            true => inside(&array),
            false if self.dice.percent(25) => self.null(&element),
            false => inside(&self.array_of(&element)),
        };
        let operands = self.dice.shuffled([inside(&array), other]);
        self.keep(match related || self.risky() {
            true if self.dice.flip() => self.emit(Op::PtrDiff(operands[0], operands[1]), Type::I128),
            true => self.compare(self.dice.pick(IntPredicate::ALL), operands[0], operands[1]),
            false => self.compare(equality, operands[0], operands[1]),
        });
    }

    /// An allocation that ends after some statements.
    pub(super) fn scoped_allocation(&self) {
        let (element, home) = (self.element_type(), self.dice.pick(&[Home::Here, Home::Heap]));
        let array = self.scoped(|| {
            let array = self.pool_new_array(&element, home);
            self.statements(self.dice.within(1..=3));
            self.note(array);
            array
        });
        self.release(array, home);
        if self.risky() {
            self.when(self.condition(), || self.use_pointer(array));
        }
    }

    /// Builds a list in a loop, then walks and frees it.
    pub(super) fn linked_list(&self) {
        const NODES: u64 = 6;
        let (payload, home) = (self.world.scalar_type(), self.dice.pick(&[Home::Here, Home::Heap]));
        let node = Type::structure(vec![payload.clone(), Type::ptr(Type::Void)]);
        let count = self.count(0, self.bounded(&self.index_type(), 0, NODES), NODES);
        let list = self.fold(count, &[self.null(&node)], |index, rest| {
            let head = self.allocate(&node, 1, home);
            self.store(self.varying(index, &payload), self.part(head, 0));
            self.store(self.view(rest[0], &Type::Void), self.part(head, 1));
            vec![head]
        });
        self.walk(list[0], IntPredicate::Ne, self.null(&node), NODES, |head| {
            self.note(self.load(self.part(head, 0)));
            let early = self.risky().then(|| self.release(head, home));
            let rest = self.view(self.load(self.part(head, 1)), &node);
            early.unwrap_or_else(|| self.release(head, home));
            rest
        });
    }

    /// A loop over pointers, while they stand in that relation to `end`.
    pub(super) fn walk(
        &self,
        first: ValueId,
        relation: IntPredicate,
        end: ValueId,
        turns: u64,
        next: impl FnOnce(ValueId) -> ValueId,
    ) {
        let (head, body, exit) = (self.block("walk"), self.block("body"), self.block("done"));
        let before = self.br(head);
        self.enter(head);
        self.repeated(turns, || {
            let phi = self.phis(&[self.type_of(first)]);
            self.feed(&phi, &[first], before);
            self.cbr(self.compare(relation, phi[0], end), body, exit);
            self.enter(body);
            self.feed(&phi, &[next(phi[0])], self.br(head));
        });
        self.enter(exit);
    }

    /// Notes every element, or one where that would take too long.
    pub(super) fn digest(&self, first: ValueId, len: u64) {
        if len > 1 && (self.affords(len * 12) || self.role == super::Role::Report) {
            self.for_each_index(len, |index| self.note_parts(self.element(first, index)));
        } else {
            self.note_parts(self.gep(first, &[self.u64(self.dice.below(len))]));
        }
    }
}
