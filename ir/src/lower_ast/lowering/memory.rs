//! Places, pointers and aggregates.

use rustc_hash::FxHashMap;

use super::body::Body;
use super::context::{Binding, wrong_kind};
use super::error::{Fallible, LowerError, LowerErrorKind as Kind};
use crate::lower_ast::ast::{self, At, Expr, ExprKind, FieldValue, Member, Name, TypeKind};
use crate::lower_ast::wording::nearest;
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
                self.emit(at).load(ty, pointer, align)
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
                let builder = self.emit(at);
                let buffer = builder.alloca(ty, layout.align);
                let bytes = Type::ptr(Type::U8);
                let [to, from, buffer] =
                    [to.pointer, from.pointer, buffer].map(|pointer| builder.bitcast(bytes.clone(), pointer));
                let size = builder.const_u64(layout.size);
                builder.memcpy(buffer, from, size, layout.align);
                builder.memcpy(to, buffer, size, layout.align);
            }
        }
        Ok(())
    }

    fn pointee(&self, pointer: ValueId) -> &Type {
        self.builder.type_of(pointer).pointee().unwrap_or(&Type::Void)
    }

    /// An access with the natural alignment of the pointee.
    fn access(&self, pointer: ValueId, at: At) -> Fallible<Access> {
        Ok(Access { pointer, align: self.cx.layout(self.pointee(pointer), at)?.align })
    }

    fn temporary(&mut self, ty: Type, at: At) -> Fallible<Access> {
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
            | VolatileLoad(_) => Err(self.cx.fault(expr.at, Kind::NotAPlace)),
        }
    }

    pub fn slot(&self, name: &Name, at: At) -> Fallible<Access> {
        match self.cx.variable(name, at)? {
            Binding::Variable(slot) => Ok(*slot),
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

    fn pointer(&mut self, role: &'static str, expr: &'a Expr) -> Fallible<Access> {
        let pointer = self.value(expr)?;
        match self.builder.type_of(pointer) {
            Type::Ptr(_) => self.access(pointer, expr.at),
            ty => Err(self.cx.blame(expr, wrong_kind(role, "a data pointer", ty))),
        }
    }

    /// The address of an expression's result, which gets a slot if it is not in memory yet.
    fn in_memory(&mut self, expr: &'a Expr) -> Fallible<ValueId> {
        self.unwrapped(expr, |body, expr| match body.bare_operand(expr)? {
            Operand::Stored(place) => Ok(place.pointer),
            value => {
                let slot = body.temporary(body.type_of(value).clone(), expr.at)?;
                body.write(slot, value, expr.at).map(|()| slot.pointer)
            }
        })
    }

    fn field(&mut self, base: &'a Expr, layout: &'a ast::Type, name: &Name, at: At) -> Fallible<Access> {
        let (ty, members) = self.struct_type("the layout of `Field`", layout)?;
        let position = members.iter().position(|member| member.name == *name);
        let position = position.ok_or_else(|| self.unknown_field(name, members, at))?;
        let address = self.in_memory(base)?;
        self.cx.expect_type("the base of `Field`", base, &ty, self.pointee(address))?;
        self.part(address, position, at)
    }

    fn element(&mut self, base: &'a Expr, index: &'a Expr, at: At) -> Fallible<Access> {
        let address = self.in_memory(base)?;
        let (element, len) = match self.pointee(address) {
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
        let pointer = builder.define(Op::Gep(address, [first, index].into()), Type::Ptr(element));
        self.access(pointer, at)
    }

    /// The field or element at a position that the aggregate is known to have.
    fn part(&mut self, aggregate: ValueId, position: usize, at: At) -> Fallible<Access> {
        let builder = self.emit(at);
        let indices = vec![builder.const_u64(0), builder.const_u64(position as u64)];
        let pointer = builder.gep(aggregate, indices);
        self.access(pointer, at)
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
        let (ty, members) = self.struct_type("the type of a `Struct` literal", ty)?;
        let types = ty.fields().map_or(&[][..], |fields| fields.types());
        let mut unset: FxHashMap<_, _> = members.iter().map(|member| &member.name).zip(0..).collect();
        let slot = self.literal_slot(ty.clone(), at)?;
        for FieldValue { name, value, at } in values {
            let position = unset.remove(name).ok_or_else(|| {
                match members.iter().any(|member| member.name == *name) {
                    true => self.cx.fault(*at, Kind::DuplicateField(name.clone())),
                    false => self.unknown_field(name, members, *at),
                }
            })?;
            self.initialize(slot, position, &types[position], value)?;
        }
        match unset.into_values().min() {
            Some(position) => Err(self.cx.fault(at, Kind::MissingField(members[position].name.clone()))),
            None => Ok(slot),
        }
    }

    pub fn array_literal(&mut self, ty: &ast::Type, values: &'a [Expr], at: At) -> Fallible<Access> {
        let array = self.cx.ty(ty)?;
        let (element, len) = match &array {
            Type::Array(element, len) if TypeClass::Scalar.contains(element) => (element, *len),
            _ => {
                let kind = wrong_kind("the type of an `Array` literal", "an array of scalars", &array);
                return Err(self.cx.fault(ty.at, kind));
            }
        };
        if values.len() as u64 != len {
            return Err(self.cx.fault(at, Kind::ElementCount { expected: len, found: values.len() }));
        }
        let slot = self.literal_slot(array.clone(), at)?;
        for (position, value) in values.iter().enumerate() {
            self.initialize(slot, position, element, value)?;
        }
        Ok(slot)
    }

    fn literal_slot(&mut self, ty: Type, at: At) -> Fallible<Access> {
        let slot = self.temporary(ty, at)?;
        self.emit(at).uninit(slot.pointer, slot.align);
        Ok(slot)
    }

    fn initialize(&mut self, slot: Access, position: usize, ty: &Type, expr: &'a Expr) -> Fallible<()> {
        let value = self.typed_value("the initialiser", expr, ty)?;
        let part = self.part(slot.pointer, position, expr.at)?;
        self.write(part, Operand::Value(value), expr.at)
    }

    fn struct_type(&mut self, role: &'static str, ty: &'a ast::Type) -> Fallible<(Type, &'a [Member])> {
        match (self.cx.ty(ty)?, &ty.kind) {
            (lowered, TypeKind::Struct { fields }) => Ok((lowered, fields)),
            (lowered, _) => Err(self.cx.fault(ty.at, wrong_kind(role, "a struct", &lowered))),
        }
    }

    fn unknown_field(&self, name: &Name, members: &[Member], at: At) -> Box<LowerError> {
        let suggestion = nearest(name, members.iter().map(|member| &*member.name)).map(Name::from);
        self.cx.fault(at, Kind::UnknownField { name: name.clone(), suggestion })
    }
}
