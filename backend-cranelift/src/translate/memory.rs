//! Loads, stores and the other operations on pointers.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I64, I128};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use ir::{IntPredicate, Type, ValueId};
use runtime::Routine;
use runtime::memory::Descriptor;
use smallvec::smallvec;

use super::Translator;
use super::integer::condition;
use crate::abi::internal::{Parts, scalar_type, size_of};
use crate::abi::tracked::alignments;
use crate::clif::{Access, AccessKind, Intrinsic, Pointer, StaticFault, Symbol};

impl<'a> Translator<'a, '_> {
    pub(super) fn pointee(&self, pointer: ValueId) -> &'a Type {
        self.type_of(pointer).pointee().unwrap_or(&Type::Void)
    }

    /// Calls a routine that may trap at the current site.
    pub(super) fn checked_routine(&mut self, routine: Routine, pointer: Pointer, rest: &[Value]) {
        self.mark(StaticFault::None);
        self.emit.routine(routine, &[&pointer.words(), rest].concat());
    }

    fn fence(&mut self, volatile: bool) {
        if volatile {
            self.emit.intrinsic(Intrinsic::Fence, &[]);
        }
    }

    pub(super) fn load(&mut self, result: ValueId, from: ir::Access, volatile: bool) -> Parts {
        if self.is_variable(from.pointer) {
            return self.read_variable(from.pointer, true);
        }
        if self.type_of(result).is_aggregate() {
            return self.load_aggregate(result, from);
        }
        self.fence(volatile);
        let parts = self.load_scalar(self.type_of(result), self.pointer(from.pointer), from.align, volatile);
        self.fence(volatile);
        parts
    }

    pub(super) fn load_scalar(&mut self, ty: &Type, from: Pointer, align: u32, volatile: bool) -> Parts {
        let kind = if ty.is_pointer() { AccessKind::ReadPointer } else { AccessKind::Read };
        let access = Access { kind, size: size_of(ty) as u8, align, is_c: self.unit.module.c_extension };
        self.mark(StaticFault::None);
        let mut parts = self.emit.intrinsic(Intrinsic::Access(access), &from.words());
        let flags = if volatile { MemFlagsData::new() } else { MemFlagsData::new().with_notrap() };
        let mut value = self.emit.ins().load(scalar_type(ty), flags, from.address, 0);
        if *ty == Type::Bool {
            let is_invalid = self.emit.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, value, 1);
            let byte = self.emit.resize(value, I64, false);
            self.emit.intrinsic(
                Intrinsic::When(Routine::InvalidBool),
                &[is_invalid, from.address, from.authority, byte],
            );
        } else if ty.bits() == Some(1) {
            value = self.wrap(value, ty, false);
        }
        parts.insert(0, value);
        parts
    }

    pub(super) fn store(&mut self, value: ValueId, to: ir::Access, volatile: bool) {
        let parts = self.values[value].clone();
        if self.is_variable(to.pointer) {
            self.write_variable(to.pointer, &parts);
        } else if self.type_of(value).is_aggregate() {
            self.store_aggregate(value, to);
        } else {
            self.fence(volatile);
            self.mark(StaticFault::None);
            let pointer = self.pointer(to.pointer);
            self.emit.checked_store(&parts, pointer, to.align, self.unit.module.c_extension);
            self.fence(volatile);
        }
    }

    fn on_pointee(&mut self, routine: Routine, at: ir::Access) {
        let operands = [self.emit.word(size_of(self.pointee(at.pointer))), self.emit.word(at.align.into())];
        self.checked_routine(routine, self.pointer(at.pointer), &operands);
    }

    pub(super) fn uninit(&mut self, at: ir::Access) {
        if self.is_variable(at.pointer) {
            self.unset_variable(at.pointer)
        } else {
            self.on_pointee(Routine::Uninit, at)
        }
    }

    pub(super) fn settle(&mut self, at: ir::Access) {
        if !self.is_variable(at.pointer) {
            return self.on_pointee(Routine::Settle, at);
        }
        let value = self.read_variable(at.pointer, false);
        self.write_variable(at.pointer, &value);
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
        self.emit.intrinsic(
            Intrinsic::Compare { ordered, is_c: self.unit.module.c_extension },
            &[left.words(), right.words()].concat(),
        );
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
            let flags = self.emit.intrinsic(Intrinsic::Flags, &[pointer.authority])[0];
            let indexed = self.emit.ins().band_imm_u(flags, i64::from(Descriptor::INDEXED));
            let is_hidden = self.emit.ins().icmp_imm_u(IntCC::Equal, indexed, 0);
            self.emit.intrinsic(Intrinsic::When(Routine::Reveal), &[is_hidden, pointer.authority]);
        }
        self.wrap(pointer.address, to, false)
    }

    pub(super) fn integer_to_pointer(&mut self, integer: ValueId, regain: bool) -> Parts {
        let address = self.convert_integer(integer, &Type::U64, self.type_of(integer).is_signed());
        if !regain {
            return smallvec![address, self.emit.symbol(Symbol::NoAuthority)];
        }
        self.mark(StaticFault::None);
        smallvec![address, self.emit.routine(Routine::Regain, &[address])[0]]
    }
}
