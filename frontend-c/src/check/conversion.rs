//! Implicit conversions and casts.

use super::Checker;
use super::tree::{Content, ExprId, ExprKind, Initializer, Storage, Write};
use super::types::{Basic, Kind, Type};
use crate::Pos;
use crate::error::{Fault, Result, fail};
use crate::scalar::Constant;

impl Type {
    fn promoted(self) -> Type {
        if self.integer().is_some_and(|integer| integer < Basic::Int) {
            Type::INT
        } else {
            self.unqualified()
        }
    }

    /// The type after the default argument promotions.
    pub(super) fn as_variadic_argument(self) -> Type {
        if self.is(Basic::Float) { Basic::Double.into() } else { self.promoted() }
    }

    /// The result of the usual arithmetic conversions, for promoted types.
    fn common(self, other: Type) -> Type {
        let (Kind::Basic(one), Kind::Basic(other)) = (self.kind, other.kind) else {
            return if matches!(self.kind, Kind::Unsupported(_)) { self } else { other };
        };
        match (one.min(other), one.max(other)) {
            (Basic::UnsignedLong, Basic::LongLong) => Basic::UnsignedLongLong.into(),
            (_, higher) => higher.into(),
        }
    }
}

impl Checker<'_> {
    /// Uses an expression as a value: an array or function becomes a pointer.
    pub(super) fn decay(&mut self, id: ExprId) -> Result<ExprId> {
        let (ty, pos) = (self.type_of(id), self.pos_of(id));
        let types = &mut self.unit.types;
        let pointee = match types.array(ty) {
            Some((element, _)) => element,
            None if ty.is_function() => ty,
            None if ty.is_record() && types.body(ty).is_none() => {
                fail!(pos, "cannot use a value of the incomplete type {}", self.show(ty))
            }
            None => return Ok(id),
        };
        let ty = types.pointer_to(pointee);
        Ok(self.add(ExprKind::AddressOf(id), ty, pos))
    }

    /// Converts between scalar types, or to `void`, without asking whether C allows it.
    pub(super) fn convert(&mut self, id: ExprId, to: Type) -> ExprId {
        if self.type_of(id).kind == to.kind { id } else { self.convert_to_rvalue(id, to, self.pos_of(id)) }
    }

    /// Converts, and gives something that is not an lvalue even if the type stays.
    pub(super) fn convert_to_rvalue(&mut self, id: ExprId, to: Type, pos: Pos) -> ExprId {
        let folded = match (&self.unit.exprs[id].kind, self.unit.types.scalar(to)) {
            (ExprKind::Constant(value), Some(scalar)) if to.is(Basic::Bool) => {
                Some(Constant::new(scalar, (!value.is_zero()).into()))
            }
            (ExprKind::Constant(value), Some(scalar)) if !self.type_of(id).is_pointer() => {
                value.convert_in(scalar, self.unit.fenv_access)
            }
            _ => None,
        };
        self.add(folded.map_or(ExprKind::Convert(id), ExprKind::Constant), to.unqualified(), pos)
    }

    /// The width of the bit-field whose value the expression has.
    pub(super) fn width_of(&self, mut id: ExprId) -> Option<u8> {
        loop {
            id = match self.unit.exprs[id].kind {
                ExprKind::Member(_, member) => return Some(member.bits?.width),
                ExprKind::Assign(inner, _) | ExprKind::Update { target: inner, .. } => inner,
                ExprKind::Comma(_, inner) | ExprKind::Let(_, inner) | ExprKind::Saved(inner) => inner,
                _ => return None,
            }
        }
    }

    /// Applies the integer promotions.
    pub(super) fn promote(&mut self, id: ExprId) -> ExprId {
        let ty = self.type_of(id);
        let to = match self.width_of(id) {
            Some(..32) => Type::INT,
            Some(32) => Basic::integer(4, ty.integer().is_some_and(Basic::is_signed)).into(),
            _ => ty.promoted(),
        };
        self.convert(id, to)
    }

    /// Applies the usual arithmetic conversions.
    pub(super) fn usual_conversions(&mut self, left: ExprId, right: ExprId) -> (ExprId, ExprId, Type) {
        let (left, right) = (self.promote(left), self.promote(right));
        let ty = self.type_of(left).common(self.type_of(right)).unqualified();
        (self.convert(left, ty), self.convert(right, ty), ty)
    }

    pub(super) fn is_null_constant(&self, id: ExprId) -> bool {
        let expr = &self.unit.exprs[id];
        let is_void_pointer = self.unit.types.pointee(expr.ty) == Some(Type::VOID);
        let integer = match expr.kind {
            ExprKind::Constant(value) => return (is_void_pointer || expr.ty.is_integer()) && value.is_zero(),
            ExprKind::Convert(operand) if is_void_pointer => operand,
            _ => id,
        };
        self.type_of(integer).is_integer()
            && self.unit.evaluate_number(integer).is_some_and(Constant::is_zero)
    }

    /// Whether ISO C lets pointers to these two types mix without a cast.
    pub(super) fn pointees_mix(&mut self, one: Type, other: Type) -> bool {
        (one.is_void() || other.is_void()) && !one.is_function() && !other.is_function()
            || self.unit.types.are_compatible(one, other)
    }

    /// Converts a value that is assigned, passed, returned or used as an initialiser.
    pub(super) fn convert_as_if_assigned(&mut self, id: ExprId, to: Type) -> Result<ExprId> {
        let (from, pos) = (self.type_of(id), self.pos_of(id));
        let message = |checker: &Self| {
            let [from, to] = [from, to].map(|ty| checker.show(ty.unqualified()));
            format!("cannot convert {from} to {to}")
        };
        let is_standard = match (self.unit.types.pointee(from), self.unit.types.pointee(to)) {
            _ if from.is_arithmetic() && to.is_arithmetic() || from.is_record() && from.kind == to.kind => {
                true
            }
            (_, Some(_)) if self.is_null_constant(id) => true,
            (Some(from), Some(to)) => self.pointees_mix(from, to) && to.qualified(from.qualifiers) == to,
            (Some(_), _) if to.is_integer() => to.is(Basic::Bool),
            (_, Some(_)) if from.is_integer() => false,
            _ => return Err(Fault::new(pos, message(self))),
        };
        if !is_standard {
            self.ast.dialect.extension(pos, || message(self) + " without a cast")?;
        }
        Ok(self.convert(id, to))
    }

    pub(super) fn cast(&mut self, id: ExprId, to: Type, pos: Pos) -> Result<ExprId> {
        let from = self.type_of(id);
        let mixes_float =
            |one: Type, other: Type| one.is_pointer() && !other.is_pointer() && !other.is_integer();
        let is_plain = from.is_scalar() && to.is_scalar() && !mixes_float(from, to) && !mixes_float(to, from);
        if is_plain || to.is_void() {
            return Ok(self.convert_to_rvalue(id, to, pos));
        }
        let message = |checker: &Self| format!("cannot cast {} to {}", checker.show(from), checker.show(to));
        self.ast.dialect.extension(pos, || message(self))?;
        if to.is_record() && from.kind == to.kind {
            return Ok(self.convert_to_rvalue(id, to, pos));
        }
        let is_union = self.unit.types.record(to).is_some_and(|record| record.is_union);
        let members = self.unit.types.body(to).filter(|_| is_union).map(|body| body.members.clone());
        let Some(member) =
            members.iter().flatten().find(|member| self.unit.types.are_compatible(member.ty, from))
        else {
            return Err(Fault::new(pos, message(self)));
        };
        let writes = vec![Write { offset: 0, ty: member.ty, bits: member.bits, content: Content::Value(id) }];
        let object = self.add_object(None, to, self.storage_of_literal(), pos);
        self.compound_literal(object, Initializer { writes, has_gaps: true }, pos)
    }

    pub(super) fn storage_of_literal(&self) -> Storage {
        if self.function.is_none() || self.in_static_initializer {
            Storage::Unlinked
        } else {
            Storage::Automatic
        }
    }
}
