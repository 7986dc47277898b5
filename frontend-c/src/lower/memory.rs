//! Lowers pointer arithmetic and accesses.

use ir::{Op, ValueId};

use super::function::{Lowering, Operand};
use crate::error::Result;
use crate::tacky::{Access, AccessKind, BinaryOperator, Constant, Displacement, Scalar, Value, VariableId};

impl Lowering<'_, '_> {
    /// A pointer through which a `ty` can be accessed, and its pointee. Any data pointer does for another.
    pub fn typed_pointer(&mut self, pointer: Operand, ty: &ir::Type) -> (ValueId, ir::Type) {
        let pointer = self.materialize(pointer);
        match (self.builder.type_of(pointer).pointee(), ty) {
            (Some(own @ ir::Type::Ptr(_)), ir::Type::Ptr(_)) => (pointer, own.clone()),
            (Some(own), _) if own == ty => (pointer, ty.clone()),
            _ => (self.coerce(Operand::Value(pointer), &self.types.pointer_to(ty)), ty.clone()),
        }
    }

    pub fn bytes(&mut self, pointer: Operand) -> ValueId {
        self.coerce(pointer, self.types.scalar(Scalar::DataPointer))
    }

    pub fn load(&mut self, pointer: Operand, ty: &ir::Type, align: u32, kind: AccessKind) -> Operand {
        let (pointer, ty) = self.typed_pointer(pointer, ty);
        Operand::Value(match kind {
            AccessKind::Plain if !ty.is_aggregate() => self.builder.load(ty, pointer, align),
            AccessKind::Plain | AccessKind::Partial => self.builder.load_partial(ty, pointer, align),
            AccessKind::Volatile => self.builder.volatile_load(ty, pointer, align),
            AccessKind::Atomic(ordering) => self.builder.atomic_load(ty, pointer, align, ordering),
        })
    }

    pub fn store(&mut self, value: Operand, pointer: Operand, align: u32, kind: AccessKind) {
        let ty = match self.scalar(value) {
            Some(scalar) => self.types.scalar(scalar).clone(),
            None => {
                let aggregate = self.materialize(value);
                self.builder.type_of(aggregate).clone()
            }
        };
        let (pointer, ty) = self.typed_pointer(pointer, &ty);
        let value = self.coerce(value, &ty);
        match kind {
            AccessKind::Plain | AccessKind::Partial => self.builder.store(value, pointer, align),
            AccessKind::Volatile => self.builder.volatile_store(value, pointer, align),
            AccessKind::Atomic(ordering) => self.builder.atomic_store(value, pointer, align, ordering),
        }
    }

    /// The operands and the pointer of an atomic change, in the type of its result, and its ordering.
    pub fn atomic_operands<const N: usize>(
        &mut self,
        operands: [Value; N],
        at: Access,
        result: VariableId,
    ) -> Result<([ValueId; N], ValueId, ir::Ordering)> {
        let (pointer, ty) = (self.read(at.pointer)?, self.types.of(&self.body.variables[result].ty));
        let (pointer, ty) = self.typed_pointer(pointer, &ty);
        let mut values = [pointer; N];
        for (value, operand) in values.iter_mut().zip(operands) {
            *value = self.read(operand).map(|operand| self.coerce(operand, &ty))?;
        }
        let ordering =
            if let AccessKind::Atomic(ordering) = at.kind { ordering } else { ir::Ordering::SeqCst };
        Ok((values, pointer, ordering))
    }

    /// A value for a result that the source does not give: zero, or a struct that is not initialised.
    pub fn placeholder(&mut self, ty: &ir::Type) -> ValueId {
        let value = match self.types.classify(ty) {
            Some(scalar) => Operand::Constant(Constant::new(scalar, 0)),
            None => {
                let slot = self.builder.alloca(ty.clone(), 1);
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
            self.builder.offset(pointer, bytes)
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

    pub fn copy_memory(&mut self, from: Operand, to: Operand, len: u64, may_overlap: bool) {
        let (mut from, to, count) = (self.bytes(from), self.bytes(to), self.builder.const_u64(len));
        if may_overlap && let Some(memmove) = self.linker.memmove(self.builder.module()) {
            let call = Op::Call(ir::Callee::Direct(memmove), [to, from, count].into());
            self.builder.define(call, self.types.scalar(Scalar::DataPointer).clone());
            return;
        } else if may_overlap {
            let buffer = self.builder.alloca(ir::Type::array(ir::Type::U8, len), 16);
            let buffer = self.bytes(Operand::Value(buffer));
            self.builder.memcpy(buffer, from, count, 1);
            from = buffer;
        }
        self.builder.memcpy(to, from, count, 1);
    }
}
