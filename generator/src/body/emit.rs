//! Shorthands that append one instruction. None of them chooses its operands.

use ir::{
    Access, BinaryOp, BlockId, Callee, CastOp, Constant, IntPredicate, Op, Predicate, Terminator,
    TrackedImport, Type, ValueId,
};

use super::Body;
use crate::dice::constant;
use crate::world::{align_of, declare_tracked};

impl Body<'_, '_> {
    pub(super) fn type_of(&self, value: ValueId) -> Type {
        self.builder.borrow().type_of(value).clone()
    }

    pub(super) fn pointee(&self, pointer: ValueId) -> Type {
        self.type_of(pointer).pointee().expect("a data pointer").clone()
    }

    pub(super) fn emit(&self, op: Op, ty: Type) -> ValueId {
        self.spend(1);
        self.builder.borrow_mut().define(op, ty)
    }

    pub(super) fn perform(&self, op: Op) {
        self.spend(1);
        self.builder.borrow_mut().append(op, None);
    }

    pub(super) fn block(&self, name: &'static str) -> BlockId {
        self.builder.borrow_mut().create_block(name)
    }

    pub(super) fn enter(&self, block: BlockId) {
        self.builder.borrow_mut().switch_to_block(block);
    }

    /// Ends the current block, and gives it.
    pub(super) fn terminate(&self, terminator: Terminator) -> BlockId {
        self.spend(1);
        let mut builder = self.builder.borrow_mut();
        builder.terminate(terminator);
        builder.current_block()
    }

    pub(super) fn br(&self, target: BlockId) -> BlockId {
        self.terminate(Terminator::Br(target))
    }

    pub(super) fn cbr(&self, condition: ValueId, yes: BlockId, no: BlockId) -> BlockId {
        self.terminate(Terminator::Cbr(condition, yes, no))
    }

    /// Phis that have no inputs yet.
    pub(super) fn phis(&self, types: &[Type]) -> Vec<ValueId> {
        types.iter().map(|ty| self.emit(Op::Phi(Box::default()), ty.clone())).collect()
    }

    pub(super) fn feed(&self, phis: &[ValueId], inputs: &[ValueId], from: BlockId) {
        let mut builder = self.builder.borrow_mut();
        phis.iter().zip(inputs).for_each(|(&phi, &input)| builder.add_phi_input(phi, input, from));
    }

    pub(super) fn literal(&self, value: Constant) -> ValueId {
        let ty = value.ty().clone();
        self.emit(Op::Const(Box::new(value)), ty)
    }

    pub(super) fn int(&self, ty: &Type, value: impl Into<i128>) -> ValueId {
        self.literal(constant(ty, value.into() as u128))
    }

    pub(super) fn u64(&self, value: u64) -> ValueId {
        self.literal(value.into())
    }

    pub(super) fn binary(&self, op: BinaryOp, left: ValueId, right: ValueId) -> ValueId {
        self.emit(Op::Binary(op, left, right), self.type_of(left))
    }

    /// An operation whose right operand is a constant.
    pub(super) fn with(&self, op: BinaryOp, left: ValueId, right: impl Into<i128>) -> ValueId {
        self.binary(op, left, self.int(&self.type_of(left), right))
    }

    /// A comparison in either spelling. An ordering takes its signedness from integer operands.
    pub(super) fn compare(&self, predicate: IntPredicate, left: ValueId, right: ValueId) -> ValueId {
        use IntPredicate::*;
        let ty = self.type_of(left);
        let twins = [(Slt, Ult), (Sle, Ule), (Sgt, Ugt), (Sge, Uge)];
        let predicate = match twins.into_iter().find(|twin| twin.0 == predicate || twin.1 == predicate) {
            Some((signed, _)) if ty.is_signed() => signed,
            Some((_, unsigned)) if ty.is_unsigned() => unsigned,
            _ => predicate,
        };
        let spelled = if self.dice.flip() { Predicate::Cmp(predicate) } else { Predicate::Icmp(predicate) };
        self.emit(Op::Compare(spelled, left, right), Type::Bool)
    }

    pub(super) fn select(&self, condition: ValueId, yes: ValueId, no: ValueId) -> ValueId {
        self.emit(Op::Select(condition, yes, no), self.type_of(yes))
    }

    pub(super) fn cast(&self, op: CastOp, value: ValueId, to: &Type) -> ValueId {
        self.emit(Op::Cast(op, value), to.clone())
    }

    pub(super) fn extract(&self, tuple: ValueId, index: u32) -> ValueId {
        self.builder.borrow_mut().extract(tuple, index)
    }

    /// The pointer with another pointee.
    pub(super) fn view(&self, pointer: ValueId, pointee: &Type) -> ValueId {
        if self.pointee(pointer) == *pointee {
            return pointer;
        }
        self.cast(CastOp::Bitcast, pointer, &Type::ptr(pointee.clone()))
    }

    pub(super) fn bytes(&self, pointer: ValueId) -> ValueId {
        self.view(pointer, &Type::U8)
    }

    pub(super) fn null(&self, pointee: &Type) -> ValueId {
        match pointee.is_integer() {
            true => self.builder.borrow_mut().null(Type::ptr(pointee.clone())),
            false => self.cast(CastOp::IntToPtr, self.u64(0), &Type::ptr(pointee.clone())),
        }
    }

    /// An `alloca` in the entry block.
    pub(super) fn slot(&self, ty: &Type) -> ValueId {
        self.builder.borrow_mut().alloca(ty.clone(), align_of(ty))
    }

    pub(super) fn slot_with(&self, value: ValueId) -> ValueId {
        let slot = self.slot(&self.type_of(value));
        self.store(value, slot);
        slot
    }

    pub(super) fn gep(&self, base: ValueId, indices: &[ValueId]) -> ValueId {
        self.spend(1);
        self.builder.borrow_mut().gep(base, indices.to_vec())
    }

    /// The address of a field or element of the pointee.
    pub(super) fn part(&self, pointer: ValueId, index: u64) -> ValueId {
        self.gep(pointer, &[self.int(&Type::I32, 0), self.int(&Type::I32, index)])
    }

    /// An access that demands the pointee's own alignment.
    pub(super) fn natural(&self, pointer: ValueId) -> Access {
        Access { pointer, align: align_of(&self.pointee(pointer)) }
    }

    pub(super) fn load_from(&self, from: Access) -> ValueId {
        let ty = self.pointee(from.pointer);
        self.emit(Op::Load { from, volatile: !ty.is_aggregate() && self.dice.percent(1) }, ty)
    }

    pub(super) fn store_to(&self, value: ValueId, to: Access) {
        let volatile = !self.type_of(value).is_aggregate() && self.dice.percent(1);
        self.perform(Op::Store { value, to, volatile });
    }

    pub(super) fn load(&self, pointer: ValueId) -> ValueId {
        self.load_from(self.natural(pointer))
    }

    pub(super) fn store(&self, value: ValueId, pointer: ValueId) {
        self.store_to(value, self.natural(pointer));
    }

    /// `memcpy`, as the instruction or the import.
    pub(super) fn copy(&self, to: ValueId, from: ValueId, len: ValueId, align: u32) {
        let (pointer, from) = (self.bytes(to), self.bytes(from));
        match self.dice.percent(75) {
            true => self.perform(Op::Memcpy { to: Access { pointer, align }, from, len }),
            false => _ = self.tracked(TrackedImport::Memcpy, &[pointer, from, len]),
        }
    }

    /// `memset` of a `u8`, as the instruction or the import.
    pub(super) fn set(&self, to: ValueId, byte: ValueId, len: ValueId, align: u32) {
        let pointer = self.bytes(to);
        match self.dice.percent(75) {
            true => self.perform(Op::Memset { to: Access { pointer, align }, byte, len }),
            false => {
                _ = self.tracked(
                    TrackedImport::Memset,
                    &[pointer, self.cast(CastOp::Sext, byte, &Type::I32), len],
                )
            }
        }
    }

    pub(super) fn call(&self, callee: Callee, arguments: &[ValueId]) -> Option<ValueId> {
        self.spend(1);
        self.builder
            .borrow_mut()
            .call(callee, arguments.to_vec())
            .expect("arguments of the parameters' types")
    }

    pub(super) fn address_of(&self, function: ir::FunctionId) -> ValueId {
        self.builder.borrow_mut().function_addr(function).expect("a declared function")
    }

    /// Calls a function of the C library, now and then through a pointer.
    pub(super) fn tracked(&self, import: TrackedImport, arguments: &[ValueId]) -> Option<ValueId> {
        let id = declare_tracked(self.builder.borrow_mut().module(), import);
        let callee =
            if self.dice.percent(8) { Callee::Indirect(self.address_of(id)) } else { Callee::Direct(id) };
        self.call(callee, arguments)
    }

    /// Calls a function of the C library that gives a block.
    pub(super) fn heap(&self, import: TrackedImport, arguments: &[ValueId]) -> ValueId {
        self.tracked(import, arguments).expect("an import with a result")
    }

    pub(super) fn free(&self, pointer: ValueId) {
        self.tracked(TrackedImport::Free, &[self.bytes(pointer)]);
    }
}
