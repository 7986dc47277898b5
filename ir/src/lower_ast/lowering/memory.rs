//! Places, pointers and aggregates.

use super::body::Body;
use super::context::{Binding, wrong_kind};
use super::error::{Fallible, LowerErrorKind as Kind};
use super::named::Record;
use crate::lower_ast::ast::{self, At, Expr, ExprKind, FieldValue, Name};

use crate::{Access, Constant, IntPredicate, Op, Type, TypeClass, ValueId};

const OUT_OF_BOUNDS: &str = "array index out of bounds";

/// The result of an expression.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    /// A scalar, or an aggregate that was loaded or returned.
    Value(ValueId),
    /// An aggregate in memory, which is not read until it is copied.
    Stored(Access),
}

/// Reading and writing.
impl<'a> Body<'a, '_> {
    pub fn type_of(&self, operand: Operand) -> &Type {
        match operand {
            Operand::Value(value) => self.builder.type_of(value),
            Operand::Stored(place) => self.pointee(place.pointer),
        }
    }

    /// A place used as an expression.
    pub fn read(&mut self, place: Access, at: At) -> Operand {
        match self.pointee(place.pointer).is_aggregate() {
            true => Operand::Stored(place),
            false => Operand::Value(self.loaded(Operand::Stored(place), at)),
        }
    }

    pub fn loaded(&mut self, operand: Operand, at: At) -> ValueId {
        match operand {
            Operand::Value(value) => value,
            Operand::Stored(Access { pointer, align }) => {
                let ty = self.pointee(pointer).clone();
                match self.cx.named_types.is_partial(&ty) {
                    true => self.emit(at).load_partial(ty, pointer, align),
                    false => self.emit(at).load(ty, pointer, align),
                }
            }
        }
    }

    /// Writes `operand`, the result of `expr`, if it has the place's type.
    pub fn assign(&mut self, to: Access, operand: Operand, expr: &Expr, at: At) -> Fallible<()> {
        self.cx.expect_type("the assigned value", expr, self.pointee(to.pointer), self.type_of(operand))?;
        self.write(to, operand, at)
    }

    pub fn write(&mut self, to: Access, operand: Operand, at: At) -> Fallible<()> {
        match operand {
            Operand::Value(value) => self.emit(at).store(value, to.pointer, to.align),
            Operand::Stored(from) if from.pointer == to.pointer => {}
            // The two may overlap, which `memcpy` does not allow: the bytes go by way of a third slot.
            Operand::Stored(from) => {
                let ty = self.pointee(from.pointer).clone();
                let layout = self.cx.layout(&ty, at)?;
                let [to_align, from_align] = [to, from].map(|side| side.align.min(layout.align));
                let builder = self.emit(at);
                let buffer = builder.alloca(ty, layout.align);
                let bytes = Type::ptr(Type::U8);
                let [to, from, buffer] =
                    [to.pointer, from.pointer, buffer].map(|pointer| builder.bitcast(bytes.clone(), pointer));
                let size = builder.const_u64(layout.size);
                builder.memcpy(buffer, from, size, from_align);
                builder.memcpy(to, buffer, size, to_align);
            }
        }
        Ok(())
    }

    pub fn pointee(&self, pointer: ValueId) -> &Type {
        self.builder.type_of(pointer).pointee().unwrap_or(&Type::Void)
    }

    /// An access with the natural alignment of the pointee.
    fn access(&self, pointer: ValueId, at: At) -> Fallible<Access> {
        Ok(Access { pointer, align: self.cx.layout(self.pointee(pointer), at)?.align })
    }

    pub fn temporary(&mut self, ty: Type, at: At) -> Fallible<Access> {
        let align = self.cx.layout(&ty, at)?.align;
        Ok(Access { pointer: self.emit(at).alloca(ty, align), align })
    }
}

/// Places and pointers.
impl<'a> Body<'a, '_> {
    pub fn place(&mut self, expr: &'a Expr) -> Fallible<Access> {
        self.unwrapped(expr, Self::bare_place)
    }

    pub fn bare_place(&mut self, expr: &'a Expr) -> Fallible<Access> {
        use ExprKind::*;
        match &expr.kind {
            Var(name) => self.slot(name, expr.at),
            Deref(pointer) => self.pointer("the operand of `Deref`", pointer),
            Unaligned(pointer) => {
                Ok(Access { align: 1, ..self.pointer("the operand of `Unaligned`", pointer)? })
            }
            Field { base, layout, name } => self.field(base, layout, name, expr.at),
            Index { base, index } => self.element(base, index, expr.at),
            Located { .. } => self.place(expr),
            Lit(_)
            | Binary { .. }
            | Cmp { .. }
            | BitNot(_)
            | Neg(_)
            | Cast { .. }
            | FunctionRef(_)
            | NullFunction(_)
            | Call { .. }
            | Struct { .. }
            | Array { .. }
            | PointerOffset { .. }
            | AddressOf(_)
            | VolatileLoad(_)
            | Null(_)
            | Text(_)
            | Bytes(_)
            | SizeOf(_)
            | Not(_)
            | Conditional { .. }
            | Intrinsic { .. }
            | Atomic { .. }
            | Try { .. }
            | TrapReason
            | Block { .. } => Err(self.cx.fault(expr.at, Kind::NotAPlace)),
        }
    }

    pub fn slot(&mut self, name: &Name, at: At) -> Fallible<Access> {
        match *self.cx.variable(name, at)? {
            Binding::Variable(slot) => Ok(slot),
            Binding::Storage(id) => {
                let pointer = self.emit(at).global_addr(id);
                self.access(pointer, at)
            }
            Binding::Constant(..) => Err(self.cx.fault(at, Kind::AssignToConst(name.clone()))),
            Binding::Global(..) => Err(self.cx.fault(at, Kind::AssignToGlobal(name.clone()))),
        }
    }

    pub fn pointer_offset(&mut self, base: &'a Expr, index: &'a Expr, at: At) -> Fallible<ValueId> {
        let base = self.pointer("the base of `PointerOffset`", base)?.pointer;
        self.require_size(self.pointee(base), at)?;
        let index = self.integer("an index", index)?;
        Ok(self.emit(at).gep(base, vec![index]))
    }

    /// Where a volatile access goes, and the type that it moves.
    pub fn volatile_target(&mut self, expr: &'a Expr) -> Fallible<(Access, Type)> {
        let target = self.pointer("the operand of a volatile access", expr)?;
        match self.pointee(target.pointer) {
            ty if TypeClass::Scalar.contains(ty) => Ok((target, ty.clone())),
            ty => Err(self.cx.blame(expr, wrong_kind("the target of a volatile access", "a scalar", ty))),
        }
    }

    pub fn pointer(&mut self, role: &'static str, expr: &'a Expr) -> Fallible<Access> {
        let pointer = self.value(expr)?;
        match self.builder.type_of(pointer) {
            Type::Ptr(_) => self.access(pointer, expr.at),
            ty => Err(self.cx.blame(expr, wrong_kind(role, "a data pointer", ty))),
        }
    }

    /// The address of an expression's result, which gets a slot if it is not in memory yet.
    fn in_memory(&mut self, expr: &'a Expr) -> Fallible<Access> {
        self.unwrapped(expr, |body, expr| match body.bare_operand(expr)? {
            Operand::Stored(place) => Ok(place),
            value => {
                let slot = body.temporary(body.type_of(value).clone(), expr.at)?;
                body.write(slot, value, expr.at).map(|()| slot)
            }
        })
    }

    fn field(&mut self, base: &'a Expr, layout: &'a ast::Type, name: &Name, at: At) -> Fallible<Access> {
        let record = self.cx.record("the layout of `Field`", layout)?;
        let position = self.cx.member(&record, name, at)?;
        let place = self.in_memory(base)?;
        self.cx.expect_type("the base of `Field`", base, &record.ty, self.pointee(place.pointer))?;
        self.member(place, &record, position, at)
    }

    /// A field, under the type with which it was written.
    fn member(&mut self, whole: Access, record: &Record, position: usize, at: At) -> Fallible<Access> {
        let held = if record.is_union { whole } else { self.part(whole, position, at)? };
        if !self.cx.native {
            return Ok(held);
        }
        match self.cx.ty(&record.members[position].ty)? {
            ty if ty == *self.pointee(held.pointer) => Ok(held),
            ty => {
                let pointer = self.emit(at).bitcast(Type::ptr(ty), held.pointer);
                self.within(held, pointer, at)
            }
        }
    }

    /// An access to a part of something, which is aligned no further than the whole.
    fn within(&self, whole: Access, pointer: ValueId, at: At) -> Fallible<Access> {
        let is_packed = self.pointee(whole.pointer).fields().is_some_and(|fields| fields.packing().is_some());
        Ok(Access {
            pointer,
            align: if is_packed { 1 } else { self.access(pointer, at)?.align.min(whole.align) },
        })
    }

    fn element(&mut self, base: &'a Expr, index: &'a Expr, at: At) -> Fallible<Access> {
        let array = self.in_memory(base)?;
        let (element, len) = match self.pointee(array.pointer) {
            Type::Array(element, len) => (element.clone(), *len),
            ty => return Err(self.cx.blame(base, wrong_kind("the base of `Index`", "an array", ty))),
        };
        self.require_size(&element, at)?;
        let index = self.integer("an index", index)?;
        let builder = self.emit(at);
        let zero = Constant::from_bits(builder.type_of(index).clone(), 0);
        if let Some(zero) = zero.filter(|zero| zero.ty().is_signed()) {
            let zero = builder.constant(zero);
            let negative = builder.icmp(IntPredicate::Slt, index, zero);
            builder.trap_if(negative, OUT_OF_BOUNDS);
        }
        let index = builder.checked_int(Type::U128, index);
        let len = builder.const_u128(len.into());
        let beyond = builder.icmp(IntPredicate::Uge, index, len);
        builder.trap_if(beyond, OUT_OF_BOUNDS);
        let first = builder.const_u64(0);
        let pointer = builder.define(Op::Gep(array.pointer, [first, index].into()), Type::Ptr(element));
        self.within(array, pointer, at)
    }

    /// The field or element at a position that the aggregate is known to have.
    fn part(&mut self, aggregate: Access, position: usize, at: At) -> Fallible<Access> {
        let builder = self.emit(at);
        let indices = vec![builder.const_u64(0), builder.const_u64(position as u64)];
        let pointer = builder.gep(aggregate.pointer, indices);
        self.within(aggregate, pointer, at)
    }

    fn require_size(&self, element: &Type, at: At) -> Fallible<()> {
        match self.cx.layout(element, at)?.size {
            0 => Err(self.cx.fault(at, Kind::ZeroSizedStep(element.clone()))),
            _ => Ok(()),
        }
    }
}

/// Literals.
impl<'a> Body<'a, '_> {
    pub fn struct_literal(
        &mut self,
        ty: &'a ast::Type,
        values: &'a [FieldValue],
        at: At,
    ) -> Fallible<Access> {
        let record = self.cx.record("the type of a `Struct` literal", ty)?;
        let positions = self.cx.literal_positions(&record, values, at)?;
        let slot = self.literal_slot(record.ty.clone(), at)?;
        for (FieldValue { value, .. }, position) in values.iter().zip(positions) {
            let operand = self.operand(value)?;
            let field = self.member(slot, &record, position, value.at)?;
            self.initialize(field, operand, value)?;
        }
        Ok(slot)
    }

    pub fn array_literal(&mut self, ty: &ast::Type, values: &'a [Expr], at: At) -> Fallible<Access> {
        let (array, _) = self.cx.array_of(ty, values.len(), at)?;
        let slot = self.literal_slot(array, at)?;
        for (position, value) in values.iter().enumerate() {
            let operand = self.operand(value)?;
            let element = self.part(slot, position, value.at)?;
            self.initialize(element, operand, value)?;
        }
        Ok(slot)
    }

    fn literal_slot(&mut self, ty: Type, at: At) -> Fallible<Access> {
        let slot = self.temporary(ty, at)?;
        self.emit(at).uninit(slot.pointer, slot.align);
        Ok(slot)
    }

    fn initialize(&mut self, part: Access, operand: Operand, expr: &Expr) -> Fallible<()> {
        self.cx.expect_type("the initialiser", expr, self.pointee(part.pointer), self.type_of(operand))?;
        self.write(part, operand, expr.at)
    }
}
