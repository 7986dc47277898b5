//! Lowers pointer arithmetic and accesses.

use ir::{Access, Op, ValueId};

use super::function::{Lowering, Operand};
use crate::error::Result;
use crate::tacky::{BinaryOperator, Constant, Displacement, Instruction, Scalar};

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

    pub fn load(&mut self, pointer: Operand, ty: &ir::Type, align: u32, volatile: bool) -> Operand {
        let (pointer, ty) = self.view(pointer, ty);
        let from = Access { pointer, align };
        Operand::Value(
            self.draft.value(
                if ty.is_aggregate() { Op::LoadPartial(from) } else { Op::Load { from, volatile } },
                ty,
            ),
        )
    }

    pub fn store(&mut self, value: Operand, pointer: Operand, align: u32, volatile: bool) {
        let ty = match self.scalar(value) {
            Some(scalar) => self.types.scalar(scalar).clone(),
            None => {
                let aggregate = self.materialize(value);
                self.draft.type_of(aggregate).clone()
            }
        };
        let (pointer, ty) = self.view(pointer, &ty);
        let value = self.coerce(value, &ty);
        self.draft.effect(Op::Store { value, to: Access { pointer, align }, volatile });
    }

    /// A value for a result that the source does not give: zero, or a struct that is not initialised.
    pub fn placeholder(&mut self, ty: &ir::Type) -> ValueId {
        let value = match self.types.classify(ty) {
            Some(scalar) => Operand::Constant(Constant::new(scalar, 0)),
            None => {
                let slot = self.draft.alloca(self.types.pointer_to(ty), 1, self.draft.location);
                self.load(Operand::Address(slot), ty, 1, false)
            }
        };
        self.coerce(value, ty)
    }

    pub fn displace(&mut self, displacement: &Displacement) -> Result<Operand> {
        let Displacement { pointer, index, mut offset, is_accessed } = *displacement;
        let pointer = self.read(pointer)?;
        let mut index =
            index.map(|(index, scale)| self.read(index).map(|index| (index, scale))).transpose()?;
        if let Some((Operand::Constant(steps), scale)) = index
            && let Ok(sum) = i64::try_from(i128::from(offset) + steps.integer() * i128::from(scale))
        {
            (index, offset) = (None, sum);
        }
        Ok(match (pointer, index) {
            (_, None) if offset == 0 => pointer,
            // The address of a member of a made-up pointer is a number, as in the classic `offsetof`.
            (Operand::Constant(_), _) if !is_accessed => {
                let number = |bits: u128| Operand::Constant(Constant::new(Scalar::U64, bits));
                let base = self.convert(pointer, Scalar::U64);
                let mut sum = self.binary(BinaryOperator::Add, base, number(offset as u128));
                if let Some((index, scale)) = index {
                    let index = self.convert(index, Scalar::U64);
                    let bytes = self.binary(BinaryOperator::Multiply, index, number(scale.into()));
                    sum = self.binary(BinaryOperator::Add, sum, bytes);
                }
                self.convert(sum, Scalar::DataPointer)
            }
            (_, None) => {
                let bytes = Operand::Constant(Constant::new(Scalar::I64, offset as u128));
                let (base, ty) = self.stepping(pointer, 1, false);
                Operand::Address(self.gep(base, ty, bytes, 0))
            }
            (_, Some((index, scale))) if offset != 0 || is_accessed => {
                let (base, ty) = self.stepping(pointer, scale, offset != 0);
                Operand::Address(self.gep(base, ty, index, offset))
            }
            (_, Some((index, scale))) => {
                let (base, ty) = self.stepping(pointer, scale, false);
                let moved = self.gep(base, ty, index, 0);
                if matches!(pointer, Operand::Address(_)) {
                    Operand::Address(moved)
                } else {
                    Operand::Value(moved)
                }
            }
        })
    }

    /// The pointer with a pointee of `scale` bytes, and the type of a `gep` on it. With `enters`, the
    /// pointee is an array of bytes that a second index goes into.
    fn stepping(&mut self, pointer: Operand, scale: u64, enters: bool) -> (ValueId, ir::Type) {
        let pointer = self.materialize(pointer);
        let own = self.draft.type_of(pointer).pointee();
        let candidates = std::iter::successors(own, |ty| {
            if let ir::Type::Array(element, _) = ty { Some(element) } else { None }
        });
        let fitting = candidates.filter(|ty| ty.layout().is_some_and(|layout| layout.size == scale)).last();
        let unit = Scalar::unsigned(scale);
        let ty = match fitting {
            Some(pointee) if !enters => self.types.pointer_to(pointee),
            None if !enters && u64::from(unit.size()) == scale => {
                self.types.pointer_to(self.types.scalar(unit))
            }
            _ => ir::Type::ptr(ir::Type::array(ir::Type::U8, scale)),
        };
        let base = self.coerce(Operand::Value(pointer), &ty);
        (base, if enters { self.types.scalar(Scalar::DataPointer).clone() } else { ty })
    }

    fn gep(&mut self, base: ValueId, ty: ir::Type, index: Operand, offset: i64) -> ValueId {
        let index = self.materialize(index);
        let indices = match offset {
            0 => [index].into(),
            _ => [index, self.literal(ir::Type::I64, offset as u128)].into(),
        };
        self.draft.value(Op::Gep(base, indices), ty)
    }

    pub fn distance(&mut self, left: Operand, right: Operand) -> Operand {
        // A made-up pointer lies in no object, so this is the idiom for the address as a number.
        if matches!(left, Operand::Constant(_)) || matches!(right, Operand::Constant(_)) {
            let (left, right) = (self.convert(left, Scalar::I64), self.convert(right, Scalar::I64));
            return self.binary(BinaryOperator::Subtract, left, right);
        }
        let (one, other) = self.pair(left, right);
        let wide = self.draft.value(Op::PtrDiff(one, other), ir::Type::I128);
        Operand::Value(self.draft.value(Op::Cast(ir::CastOp::Trunc, wide), ir::Type::I64))
    }

    /// The instructions that act on memory and give nothing.
    pub fn memory_effect(&mut self, instruction: &Instruction) -> Result<()> {
        let unaligned = |pointer| Access { pointer, align: 1 };
        let op = match *instruction {
            Instruction::Store(value, to) => {
                let (value, pointer) = (self.read(value)?, self.read(to.pointer)?);
                self.store(value, pointer, to.align, to.is_volatile);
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
                    let buffer = self.bytes(Operand::Address(buffer));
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
