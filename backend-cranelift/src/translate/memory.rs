//! Loads, stores and the other operations on pointers.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I64, I128};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use ir::{IntPredicate, Ordering, Type, ValueId};
use runtime::Routine;
use runtime::memory::flag;
use smallvec::smallvec;

use super::integer::condition;
use super::state::Translator;
use crate::abi::internal::{Parts, part_types, scalar_type};
use crate::abi::tracked::alignments;
use crate::clif::size_of;
use crate::clif::{Access, AccessKind, OnUnset, Operation, Pointer, StaticFault, Symbol};

/// How a load or store is made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    Plain,
    Volatile,
    Atomic(Ordering),
}

impl Manner {
    pub(super) fn of(is_volatile: bool) -> Self {
        if is_volatile { Manner::Volatile } else { Manner::Plain }
    }
}

impl<'a> Translator<'a, '_> {
    pub(super) fn pointee(&self, pointer: ValueId) -> &'a Type {
        self.type_of(pointer).pointee().unwrap_or(&Type::Void)
    }

    /// Calls a routine that may trap at the current site.
    pub(super) fn checked_routine(&mut self, routine: Routine, pointer: Pointer, rest: &[Value]) {
        self.mark(StaticFault::None);
        self.emit.routine(routine, &[&pointer.words(), rest].concat());
    }

    /// Keeps the access that follows, or came before, in its place.
    pub(super) fn fence(&mut self, manner: Manner) {
        if manner != Manner::Plain {
            self.emit.perform(Operation::Fence {
                synchronizes: !matches!(manner, Manner::Volatile | Manner::Atomic(Ordering::Relaxed)),
            });
        }
    }

    pub(super) fn fence_after_store(&mut self, manner: Manner) {
        const _: () = assert!(crate::arch::HAS_TOTAL_STORE_ORDER, "other orders need a fence too");
        self.fence(manner);
        if manner == Manner::Atomic(Ordering::SeqCst) {
            self.emit.ins().fence();
        }
    }

    /// What a load that does not move unset bytes makes of them.
    pub(super) fn on_unset(&self) -> OnUnset {
        if self.function.zero_unset { OnUnset::Zero } else { OnUnset::Trap }
    }

    pub(super) fn load(&mut self, result: ValueId, from: ir::Access, manner: Manner) -> Parts {
        let ty = self.type_of(result);
        let on_unset = if self.analysis.is_partial(result) { OnUnset::Keep } else { self.on_unset() };
        let mut parts = if self.is_variable(from.pointer) {
            let parts = self.read_variable(from.pointer, on_unset);
            self.on_variable(parts, manner)
        } else if ty.is_aggregate() {
            self.load_aggregate(result, from)
        } else {
            self.fence(manner);
            let parts = self.load_scalar(ty, self.pointer(from.pointer), from.align, on_unset, manner);
            self.fence(manner);
            parts
        };
        if on_unset == OnUnset::Keep {
            self.states.insert(result, parts.drain(part_types(ty).len()..).collect());
        }
        parts
    }

    /// Nothing else can see a variable, so all that a volatile access asks is that it happens, and hides the value.
    fn on_variable(&mut self, mut parts: Parts, manner: Manner) -> Parts {
        if manner == Manner::Volatile {
            parts[0] = self.pin(parts[0]);
        }
        parts
    }

    /// Gives the parts, and with [`OnUnset::Keep`] the states after them.
    pub(super) fn load_scalar(
        &mut self,
        ty: &Type,
        from: Pointer,
        align: u32,
        on_unset: OnUnset,
        manner: Manner,
    ) -> Parts {
        if *ty == Type::F80 {
            return self.load_f80(from, align, on_unset, manner);
        }
        if ty.is_pointer() && self.variables_of_libc.contains(&from.address) {
            let mut parts = self.load_scalar(&Type::U64, from, align, on_unset, manner);
            parts.insert(1, from.authority);
            return parts;
        }
        let kind =
            if ty.is_pointer() { AccessKind::ReadPointer(on_unset) } else { AccessKind::Read(on_unset) };
        let access = Access { kind, size: size_of(ty) as u8, align, is_c: self.unit.module.c_extension };
        self.mark(StaticFault::None);
        let mut parts = self.emit.perform(Operation::Access { access, at: from, stored: None });
        if ty.is_pointer() {
            return parts;
        }
        let flags =
            if manner == Manner::Plain { MemFlagsData::new().with_notrap() } else { MemFlagsData::new() };
        let mut value = self.emit.ins().load(scalar_type(ty), flags, from.address, 0);
        if *ty == Type::Bool {
            let condition = self.emit.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, value, 1);
            let operands = smallvec![from.address, from.authority, self.emit.resize(value, I64, false)];
            self.emit.perform(Operation::When { routine: Routine::InvalidBool, condition, operands });
        } else if ty.bits() == Some(1) {
            value = self.wrap(value, ty, false);
        }
        parts.insert(0, value);
        parts
    }

    pub(super) fn store(&mut self, value: ValueId, to: ir::Access, manner: Manner) {
        let parts = self.values[value].clone();
        if self.is_variable(to.pointer) {
            let parts = self.on_variable(parts, manner);
            self.write_variable(to.pointer, &parts, &self.states.get(&value).cloned().unwrap_or_default());
        } else if self.type_of(value).is_aggregate() {
            self.store_aggregate(value, to);
        } else {
            self.fence(manner);
            self.mark(StaticFault::None);
            let pointer = self.pointer(to.pointer);
            self.emit.checked_store(&parts, pointer, to.align, self.unit.module.c_extension);
            self.store_states(value, pointer);
            self.fence_after_store(manner);
        }
    }

    pub(super) fn prefetch(&mut self, at: ValueId) {
        if self.unit.options.optimize {
            self.emit.perform(Operation::Prefetch { at: self.pointer(at) });
        }
    }

    pub(super) fn uninit(&mut self, at: ir::Access) {
        if self.is_variable(at.pointer) {
            return self.unset_variable(at.pointer);
        }
        let (size, align) =
            (self.emit.word(size_of(self.pointee(at.pointer))), self.emit.word(at.align.into()));
        self.mark(StaticFault::None);
        self.emit.perform(Operation::Uninit { at: self.pointer(at.pointer), size, align });
    }

    pub(super) fn settle(&mut self, at: ir::Access) {
        if self.is_variable(at.pointer) {
            let value = self.read_variable(at.pointer, OnUnset::Zero);
            return self.write_variable(at.pointer, &value, &[]);
        }
        self.settle_bytes(self.pointer(at.pointer), size_of(self.pointee(at.pointer)), at.align);
    }

    /// Only a home has more bytes than a scalar.
    pub(super) fn settle_bytes(&mut self, at: Pointer, size: u64, align: u32) {
        if size > 16 {
            let size = self.emit.word(size);
            return self.checked_routine(Routine::Settle, at, &[size]);
        }
        let access = Access { kind: AccessKind::Settle, size: size as u8, align, is_c: true };
        self.mark(StaticFault::None);
        self.emit.perform(Operation::Access { access, at, stored: None });
    }

    pub(super) fn memcpy(&mut self, to: ir::Access, from: ValueId, len: ValueId) {
        let (from, aligns) = (self.pointer(from), alignments(&mut self.emit, to.align, to.align));
        self.checked_routine(
            Routine::Memcpy,
            self.pointer(to.pointer),
            &[from.address, from.authority, self.scalar(len), aligns],
        );
    }

    pub(super) fn memset(&mut self, to: ir::Access, byte: ValueId, len: ValueId) {
        let operands = [
            self.convert_integer(byte, &Type::U64, false),
            self.scalar(len),
            self.emit.word(to.align.into()),
        ];
        self.checked_routine(Routine::Memset, self.pointer(to.pointer), &operands);
    }

    pub(super) fn lifetime_end(&mut self, pointer: ValueId) {
        let mark = self.frame.mark;
        self.checked_routine(Routine::LifetimeEnd, self.pointer(pointer), mark.as_slice());
    }

    fn comparable(&mut self, left: ValueId, right: ValueId, ordered: bool) -> [Pointer; 2] {
        let (left, right) = (self.pointer(left), self.pointer(right));
        self.mark(StaticFault::None);
        self.emit.perform(Operation::Compare { ordered, is_c: self.unit.module.c_extension, left, right });
        [left, right]
    }

    pub(super) fn compare_pointers(
        &mut self,
        predicate: IntPredicate,
        left: ValueId,
        right: ValueId,
    ) -> Value {
        let ordered = !matches!(predicate, IntPredicate::Eq | IntPredicate::Ne);
        let [left, right] = self.comparable(left, right, ordered);
        if ordered {
            return self.emit.ins().icmp(condition(predicate).unsigned(), left.address, right.address);
        }
        // The end of one lent slice may be the start of another. C's pointers have only their addresses.
        let foreign = self.emit.symbol(Symbol::ForeignAuthority);
        let pairs = [
            (left.address, right.address),
            (left.authority, right.authority),
            (left.authority, foreign),
            (right.authority, foreign),
        ];
        let [same_address, same, first, second] =
            pairs.map(|(a, b)| self.emit.ins().icmp(IntCC::Equal, a, b));
        let either = self.emit.ins().bor(first, second);
        let agrees = self.emit.ins().bor(same, either);
        let is_equal = self.emit.ins().band(same_address, agrees);
        if predicate == IntPredicate::Eq { is_equal } else { self.emit.ins().bxor_imm_u(is_equal, 1) }
    }

    pub(super) fn same_address(&mut self, left: ValueId, right: ValueId) -> Value {
        let (left, right) = (self.scalar(left), self.scalar(right));
        self.emit.ins().icmp(IntCC::Equal, left, right)
    }

    pub(super) fn pointer_difference(&mut self, left: ValueId, right: ValueId) -> Value {
        let [left, right] = self.comparable(left, right, true);
        let bytes = self.emit.ins().isub(left.address, right.address);
        self.emit.resize(bytes, I128, true)
    }

    pub(super) fn pointer_to_integer(&mut self, pointer: ValueId, to: &Type) -> Value {
        let pointer = self.pointer(pointer);
        if self.unit.module.c_extension {
            self.mark(StaticFault::None);
            let flags = self.emit.perform(Operation::Flags { authority: pointer.authority })[0];
            let has_escaped = self.emit.bits_of(flags, flag::ESCAPED.into());
            let condition = self.emit.ins().icmp_imm_u(IntCC::Equal, has_escaped, 0);
            self.emit.perform(Operation::Reveal { condition, pointer });
        }
        self.wrap(pointer.address, to, false)
    }

    pub(super) fn integer_to_pointer(&mut self, integer: ValueId, regain: bool) -> Parts {
        let address = self.convert_integer(integer, &Type::U64, self.type_of(integer).is_signed());
        if !regain {
            return smallvec![address, self.emit.symbol(Symbol::NoAuthority)];
        }
        self.mark(StaticFault::None);
        smallvec![address, self.emit.perform(Operation::Regain { address })[0]]
    }
}
