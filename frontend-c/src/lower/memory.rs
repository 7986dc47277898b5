//! Lowers pointer arithmetic and accesses.

use ir::{Access, Op, ValueId};

use super::function::{Lowering, Operand};
use crate::error::Result;
use crate::tacky::{AccessKind, BinaryOperator, Constant, Displacement, Instruction, Scalar};

impl Lowering<'_, '_> {
    /// A pointer through which a `ty` can be accessed, and its pointee. Any data pointer does for another.
    fn view(&mut self, pointer: Operand, ty: &ir::Type) -> (ValueId, ir::Type) {
        let pointer = self.materialize(pointer);
        match (self.draft.type_of(pointer).pointee(), ty) {
            (Some(own @ ir::Type::Ptr(_)), ir::Type::Ptr(_)) => (pointer, own.clone()),
            (Some(own), _) if own == ty => (pointer, ty.clone()),
            _ => (self.coerce(Operand::Value(pointer), &self.types.pointer_to(ty)), ty.clone()),
        }
    }

    fn bytes(&mut self, pointer: Operand) -> ValueId {
        self.coerce(pointer, self.types.scalar(Scalar::DataPointer))
    }

    pub fn load(&mut self, pointer: Operand, ty: &ir::Type, align: u32, kind: AccessKind) -> Operand {
        let (pointer, ty) = self.view(pointer, ty);
        let from = Access { pointer, align };
        let op = match kind {
            AccessKind::Plain if !ty.is_aggregate() => Op::Load { from, volatile: false },
            AccessKind::Plain | AccessKind::Partial => Op::LoadPartial(from),
            AccessKind::Volatile => Op::Load { from, volatile: true },
            AccessKind::Atomic(ordering) => Op::AtomicLoad(from, ordering),
        };
        Operand::Value(self.draft.value(op, ty))
    }

    pub fn store(&mut self, value: Operand, pointer: Operand, align: u32, kind: AccessKind) {
        let ty = match self.scalar(value) {
            Some(scalar) => self.types.scalar(scalar).clone(),
            None => {
                let aggregate = self.materialize(value);
                self.draft.type_of(aggregate).clone()
            }
        };
        let (pointer, ty) = self.view(pointer, &ty);
        let value = self.coerce(value, &ty);
        let to = Access { pointer, align };
        self.draft.effect(match kind {
            AccessKind::Plain | AccessKind::Partial => Op::Store { value, to, volatile: false },
            AccessKind::Volatile => Op::Store { value, to, volatile: true },
            AccessKind::Atomic(ordering) => Op::AtomicStore { value, to, ordering },
        });
    }

    /// A value for a result that the source does not give: zero, or a struct that is not initialised.
    pub fn placeholder(&mut self, ty: &ir::Type) -> ValueId {
        let value = match self.types.classify(ty) {
            Some(scalar) => Operand::Constant(Constant::new(scalar, 0)),
            None => {
                let slot = self.draft.alloca(self.types.pointer_to(ty), 1, self.draft.location);
                self.load(Operand::Value(slot), ty, 1, AccessKind::Plain)
            }
        };
        self.coerce(value, ty)
    }

    pub fn displace(&mut self, displacement: &Displacement) -> Result<Operand> {
        let Displacement { pointer, index, offset } = *displacement;
        let number = |bits: u128| Operand::Constant(Constant::new(Scalar::I64, bits));
        let pointer = self.read(pointer)?;
        let index = index.map(|(index, scale)| self.read(index).map(|index| (index, scale))).transpose()?;
        let scaled = index.map(|(index, scale)| match self.convert(index, Scalar::I64) {
            index if scale == 1 => index,
            index => self.binary(BinaryOperator::Multiply, index, number(scale.into())),
        });
        let steps = scaled.into_iter().chain((offset != 0).then(|| number(offset as u128)));
        // A made-up pointer has no authority to keep, so the sum is a number, as in the classic `offsetof`.
        if let Operand::Constant(_) = pointer {
            let base = self.convert(pointer, Scalar::I64);
            let sum = steps.fold(base, |sum, bytes| self.binary(BinaryOperator::Add, sum, bytes));
            return Ok(self.convert(sum, Scalar::DataPointer));
        }
        let pointer = self.materialize(pointer);
        Ok(Operand::Value(steps.fold(pointer, |pointer, bytes| {
            let bytes = self.materialize(bytes);
            self.draft.value(Op::Offset(pointer, bytes), self.draft.type_of(pointer).clone())
        })))
    }

    pub fn distance(&mut self, left: Operand, right: Operand) -> Operand {
        // A made-up pointer lies in no object, so this is the idiom for the address as a number.
        if matches!(left, Operand::Constant(_)) || matches!(right, Operand::Constant(_)) {
            let (left, right) = (self.convert(left, Scalar::I64), self.convert(right, Scalar::I64));
            return self.binary(BinaryOperator::Subtract, left, right);
        }
        let (left, right) = (Operand::Value(self.address(left)), Operand::Value(self.address(right)));
        let bytes = self.binary(BinaryOperator::Subtract, left, right);
        self.convert(bytes, Scalar::I64)
    }

    /// The instructions that act on memory and give nothing.
    pub fn memory_effect(&mut self, instruction: &Instruction) -> Result<()> {
        let unaligned = |pointer| Access { pointer, align: 1 };
        let op = match *instruction {
            Instruction::Store(value, to) => {
                let (value, pointer) = (self.read(value)?, self.read(to.pointer)?);
                self.store(value, pointer, to.align, to.kind);
                return Ok(());
            }
            Instruction::CopyMemory { from, to, len, may_overlap } => {
                let (from, to) = (self.read(from)?, self.read(to)?);
                let (mut from, to, count) =
                    (self.bytes(from), self.bytes(to), self.literal(ir::Type::U64, len.into()));
                if may_overlap && let Some(memmove) = self.linker.memmove(self.draft.location) {
                    let call = Op::Call(ir::Callee::Direct(memmove), [to, from, count].into());
                    self.draft.value(call, self.types.scalar(Scalar::DataPointer).clone());
                    return Ok(());
                } else if may_overlap {
                    let buffer = self.draft.alloca(
                        ir::Type::ptr(ir::Type::array(ir::Type::U8, len)),
                        16,
                        self.draft.location,
                    );
                    let buffer = self.bytes(Operand::Value(buffer));
                    self.draft.effect(Op::Memcpy { to: unaligned(buffer), from, len: count });
                    from = buffer;
                }
                Op::Memcpy { to: unaligned(to), from, len: count }
            }
            Instruction::ZeroMemory(to, len) => Op::Memset {
                to: unaligned(self.read(to).map(|to| self.bytes(to))?),
                byte: self.literal(ir::Type::U8, 0),
                len: self.literal(ir::Type::U64, len.into()),
            },
            Instruction::Settle(to, unit) => {
                Op::Settle(unaligned(self.read(to).map(|to| self.view(to, self.types.scalar(unit)).0)?))
            }
            Instruction::Uninitialize(variable) => Op::Uninit(unaligned(self.address_of(variable))),
            Instruction::End(variable) => Op::LifetimeEnd(self.address_of(variable)),
            Instruction::Fence(ordering) => Op::Fence(ordering),
            Instruction::Release(pointer) => {
                Op::LifetimeEnd(self.read(pointer).map(|it| self.materialize(it))?)
            }
            Instruction::VaStart(list) => Op::VaStart(self.read(list).map(|it| self.bytes(it))?),
            _ => return Ok(()),
        };
        self.draft.effect(op);
        Ok(())
    }
}
