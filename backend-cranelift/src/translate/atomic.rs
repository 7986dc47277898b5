//! Atomic accesses. Those of pointers are the runtime's, which alone can keep their authority under a race.

use cranelift_codegen::ir::{AtomicRmwOp, InstBuilder, MemFlagsData, Value};
use ir::{AtomicOp, Ordering, ValueId};
use runtime::Routine;
use smallvec::smallvec;

use super::memory::Manner;
use super::state::Translator;
use crate::abi::internal::Parts;
use crate::clif::{Access, AccessKind, Operation, StaticFault, size_of};

impl Translator<'_, '_> {
    pub(super) fn atomic_load(&mut self, result: ValueId, from: ir::Access, ordering: Ordering) -> Parts {
        if !self.type_of(result).is_pointer() {
            return self.load(result, from, Manner::Atomic(ordering));
        }
        self.on_pointer(Routine::LoadAtomically, from, &[], AccessKind::ReadPointer(self.on_unset()))
    }

    pub(super) fn atomic_store(&mut self, value: ValueId, to: ir::Access, ordering: Ordering) {
        if !self.type_of(value).is_pointer() {
            return self.store(value, to, Manner::Atomic(ordering));
        }
        self.on_pointer(Routine::StoreAtomically, to, &self.pointer(value).words(), AccessKind::WritePointer);
    }

    pub(super) fn atomic_rmw(
        &mut self,
        op: AtomicOp,
        value: ValueId,
        at: ir::Access,
        ordering: Ordering,
    ) -> Parts {
        if self.type_of(value).is_pointer() {
            let words = [at.pointer, value].map(|it| self.pointer(it).words()).concat();
            return self.exchange_pointer(Routine::Exchange, at, &words);
        }
        let op = match op {
            AtomicOp::Xchg => AtomicRmwOp::Xchg,
            AtomicOp::Add => AtomicRmwOp::Add,
            AtomicOp::Sub => AtomicRmwOp::Sub,
            AtomicOp::And => AtomicRmwOp::And,
            AtomicOp::Or => AtomicRmwOp::Or,
            AtomicOp::Xor => AtomicRmwOp::Xor,
            AtomicOp::Nand => AtomicRmwOp::Nand,
        };
        let value = self.scalar(value);
        let ty = self.emit.type_of(value);
        self.on_integer(at, ordering, |it, address| {
            it.emit.ins().atomic_rmw(ty, MemFlagsData::new(), op, address, value)
        })
    }

    pub(super) fn atomic_cas(
        &mut self,
        expected: ValueId,
        value: ValueId,
        at: ir::Access,
        ordering: Ordering,
    ) -> Parts {
        if self.type_of(value).is_pointer() {
            let words = [at.pointer, expected, value].map(|it| self.pointer(it).words()).concat();
            return self.exchange_pointer(Routine::CompareExchange, at, &words);
        }
        let (expected, value) = (self.scalar(expected), self.scalar(value));
        self.on_integer(at, ordering, |it, address| {
            it.emit.ins().atomic_cas(MemFlagsData::new(), address, expected, value)
        })
    }

    fn access_of(&self, at: ir::Access, kind: AccessKind) -> Access {
        Access { kind, size: size_of(self.pointee(at.pointer)) as u8, align: at.align, is_c: true }
    }

    /// Calls a routine with the cell, the operands and the access.
    fn on_pointer(
        &mut self,
        routine: Routine,
        at: ir::Access,
        operands: &[Value],
        kind: AccessKind,
    ) -> Parts {
        let access = self.emit.word(self.access_of(at, kind).encode().into());
        self.mark(StaticFault::None);
        self.emit.routine(routine, &[&self.pointer(at.pointer).words(), operands, &[access]].concat())
    }

    /// The routine checks the store. A load of the cell as a number fails as that of the pointer would.
    fn exchange_pointer(&mut self, routine: Routine, at: ir::Access, operands: &[Value]) -> Parts {
        let access = self.access_of(at, AccessKind::Read(self.on_unset()));
        self.fence(Manner::Atomic(Ordering::SeqCst));
        self.mark(StaticFault::None);
        self.emit.perform(Operation::Access { access, at: self.pointer(at.pointer), stored: None });
        self.mark(StaticFault::None);
        self.emit.routine(routine, operands)
    }

    /// Checks a load and a store, and then lets one instruction make both. The states come first, since another
    /// thread may free the integer as soon as it has changed.
    fn on_integer(
        &mut self,
        at: ir::Access,
        ordering: Ordering,
        change: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Parts {
        let cell = self.pointer(at.pointer);
        self.fence(Manner::Atomic(ordering));
        for kind in [AccessKind::Read(self.on_unset()), AccessKind::Write] {
            self.mark(StaticFault::None);
            self.emit.perform(Operation::Access { access: self.access_of(at, kind), at: cell, stored: None });
        }
        let old = change(self, cell.address);
        self.fence(Manner::Atomic(ordering));
        smallvec![old]
    }
}
