//! Walks expressions, and checks those that are not operators.

use super::record::holds;
use super::tree::*;
use super::types::{Basic, Length, Type};
use super::{Checker, Meaning};
use crate::Pos;
use crate::error::{Result, fail};
use crate::lex::{Encoding, Name, Number};
use crate::parse::ast::{self, Designator, ExprKind as Written, Identifier, Operand};
use crate::scalar::{BinaryOperator, Constant, Scalar};
use crate::support::ensure_stack;

impl Encoding {
    fn unit(self) -> Basic {
        match self {
            Encoding::Narrow => Basic::Char,
            Encoding::Utf16 => Basic::UnsignedShort,
            Encoding::Utf32 => Basic::UnsignedInt,
            Encoding::Wide => Basic::Int,
        }
    }
}

impl Checker<'_> {
    /// Checks an expression, which may be an array or a function.
    pub(super) fn expression(&mut self, id: ast::ExprId) -> Result<ExprId> {
        let ast::Expr { ref kind, pos } = self.ast.exprs[id];
        ensure_stack(|| self.expression_of_kind(kind, pos))
    }

    pub(super) fn value(&mut self, id: ast::ExprId) -> Result<ExprId> {
        let checked = self.expression(id)?;
        self.decay(checked)
    }

    pub(super) fn condition(&mut self, id: ast::ExprId) -> Result<ExprId> {
        let value = self.value(id)?;
        match self.type_of(value) {
            ty if ty.is_scalar() => Ok(value),
            ty => {
                fail!(self.pos_of(value), "a condition must be a number or a pointer, not {}", self.show(ty))
            }
        }
    }

    /// `role` says what the value is for.
    pub(super) fn integer_value(&mut self, id: ast::ExprId, role: &str) -> Result<ExprId> {
        let value = self.value(id)?;
        match self.type_of(value) {
            ty if ty.is_integer() => Ok(value),
            ty => fail!(self.pos_of(value), "{role} must be an integer, not {}", self.show(ty)),
        }
    }

    pub(super) fn integer_constant(&mut self, id: ast::ExprId, role: &str) -> Result<Constant> {
        let value = self.integer_value(id, role)?;
        match self.unit.evaluate_number(value) {
            Some(constant) => Ok(constant),
            None => fail!(self.pos_of(value), "{role} must be constant"),
        }
    }

    /// An integer constant that is not negative.
    pub(super) fn unsigned_constant(&mut self, id: ast::ExprId, role: &str) -> Result<u64> {
        match i64::try_from(self.integer_constant(id, role)?.integer()) {
            Ok(value @ 0..) => Ok(value as u64),
            _ => fail!(self.ast.exprs[id].pos, "{role} cannot be negative, or as large as this"),
        }
    }

    fn expression_of_kind(&mut self, kind: &Written, pos: Pos) -> Result<ExprId> {
        match *kind {
            Written::Name(name) => self.name(name, pos),
            Written::Number(number) => Ok(self.number(number, pos)),
            Written::Bool(value) => Ok(self.integer(value.into(), Basic::Bool, pos)),
            Written::Nullptr => {
                let (zero, ty) = (self.integer(0, Basic::Int, pos), self.unit.types.pointer_to(Type::VOID));
                Ok(self.convert(zero, ty))
            }
            Written::Character(Encoding::Narrow, value) => Ok(self.integer(value.into(), Basic::Int, pos)),
            Written::Character(encoding, value) => Ok(self.integer(value.into(), encoding.unit(), pos)),
            Written::String(Encoding::Narrow, ref units) => {
                Ok(self.string(self.ast.dialect.char(), units.iter().copied(), pos))
            }
            Written::String(encoding, ref units) => {
                Ok(self.string(encoding.unit(), units.iter().copied(), pos))
            }
            Written::Unary(operator, operand) => {
                self.value(operand).and_then(|it| self.unary(Some(operator), it, pos))
            }
            Written::Plus(operand) => self.value(operand).and_then(|it| self.unary(None, it, pos)),
            Written::AddressOf(operand) => self.expression(operand).and_then(|it| self.address_of(it, pos)),
            Written::Dereference(operand) => self.value(operand).and_then(|it| self.dereference(it, pos)),
            Written::Step { operator, target, is_postfix } => {
                let (target, one) = (self.expression(target)?, self.integer(1, Basic::Int, pos));
                self.update(operator, target, one, is_postfix, pos)
            }
            Written::Binary(operator, left, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                self.binary(operator, left, right, pos)
            }
            Written::And(left, right) | Written::Or(left, right) => {
                let join = if matches!(kind, Written::And(..)) { ExprKind::And } else { ExprKind::Or };
                let kind = join(self.condition(left)?, self.condition(right)?);
                Ok(self.add(kind, Type::INT, pos))
            }
            Written::Assign(operator, target, value) => {
                let (target, value) = (self.expression(target)?, self.value(value)?);
                match operator {
                    Some(operator) => self.update(operator, target, value, false, pos),
                    None => self.assign(target, value, pos),
                }
            }
            Written::Conditional(condition, then, otherwise) => {
                let condition = self.condition(condition)?;
                let (then, otherwise) =
                    (then.map(|then| self.value(then)).transpose()?, self.value(otherwise)?);
                match then {
                    Some(then) => self.conditional(condition, then, otherwise, pos),
                    None => {
                        self.with_saved(condition, |checker, it| checker.conditional(it, it, otherwise, pos))
                    }
                }
            }
            Written::Comma(first, second) => {
                let (first, second) = (self.value(first)?, self.value(second)?);
                Ok(self.comma(first, second))
            }
            Written::Index(left, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                self.index(left, right, pos)
            }
            Written::Member(whole, member) => {
                self.expression(whole).and_then(|it| self.member(it, member, pos))
            }
            Written::Call(callee, ref arguments) => self.call(callee, arguments, pos),
            Written::Generic(value, ref associations) => self.generic(value, associations, pos),
            Written::Statements(ref statements) => self.statement_expression(statements, pos),
            Written::LabelAddress(name) => self.label_address(name, pos),
            Written::Choose(condition, then, otherwise) => {
                let is_false = self.integer_constant(condition, "the choice")?.is_zero();
                self.expression(if is_false { otherwise } else { then })
            }
            Written::ComplexPart => {
                let ty = self.unit.types.pointer_to(Basic::Double.into());
                let pointer = self.add(ExprKind::Unsupported("complex numbers"), ty, pos);
                self.dereference(pointer, pos)
            }
            _ => {
                let first_length = self.lengths.len();
                let checked = self.expression_with_type(kind, pos)?;
                self.after_lengths(first_length, checked)
            }
        }
    }

    /// The expressions that name a type, whose array lengths may need computing first.
    fn expression_with_type(&mut self, kind: &Written, pos: Pos) -> Result<ExprId> {
        match kind {
            Written::Cast(name, operand) => {
                let (ty, operand) = (self.type_name(name)?, self.value(*operand)?);
                self.cast(operand, ty, pos)
            }
            Written::Sizeof(operand) => {
                self.sizeof_operand(operand, pos).and_then(|(ty, _)| self.size_of(ty, pos))
            }
            Written::Alignof(operand) => {
                let (ty, asked) = self.sizeof_operand(operand, pos)?;
                if !ty.is_array() {
                    self.size_of(ty, pos)?;
                }
                Ok(self.integer(asked.unwrap_or(self.unit.types.align(ty)).into(), Basic::UnsignedLong, pos))
            }
            Written::CompoundLiteral(name, initializer) => {
                let ty = self.type_name(name)?;
                let object = self.add_object(None, ty, self.storage_of_literal(), pos);
                let initializer = self.initializer(object, *initializer)?;
                self.compound_literal(object, initializer, pos)
            }
            Written::VaArg(list, name) => {
                let (list, ty) = (self.value(*list).and_then(|it| self.va_list(it))?, self.type_name(name)?);
                if ty.is_array() || !self.unit.types.is_complete(ty) {
                    fail!(pos, "an argument cannot have the type {}", self.show(ty));
                }
                let argument = self.add(ExprKind::VaArg(list), ty.as_variadic_argument(), pos);
                Ok(self.convert(argument, ty))
            }
            Written::Offsetof(name, designators) => self.offset_of(name, designators, pos),
            Written::TypesCompatible(names) => {
                let (one, other) = (self.type_name(&names[0])?, self.type_name(&names[1])?);
                let are_compatible = self.unit.types.are_compatible(one, other);
                Ok(self.integer(are_compatible.into(), Basic::Int, pos))
            }
            _ => self.expression_of_kind(kind, pos),
        }
    }

    /// Makes the pending assignments of array lengths, from `first` on, run before an expression.
    fn after_lengths(&mut self, first: usize, id: ExprId) -> Result<ExprId> {
        let lengths = self.lengths.split_off(first);
        let needs_address = !lengths.is_empty() && self.unit.is_lvalue(id);
        let pos = self.pos_of(id);
        let last = if needs_address { self.address_of(id, pos)? } else { id };
        let whole = lengths.into_iter().rev().fold(last, |rest, length| self.comma(length, rest));
        if needs_address { self.dereference(whole, pos) } else { Ok(whole) }
    }

    pub(super) fn comma(&mut self, first: ExprId, second: ExprId) -> ExprId {
        self.add(ExprKind::Comma(first, second), self.type_of(second).unqualified(), self.pos_of(second))
    }

    /// The operand of `sizeof` or `typeof`. It runs only if it sets the length of an array in its own type.
    pub(super) fn unevaluated(&mut self, id: ast::ExprId) -> Result<ExprId> {
        let (declared, outer) = (self.lengths_declared, std::mem::take(&mut self.in_static_initializer));
        let operand = self.expression(id)?;
        self.in_static_initializer = outer;
        let ty = self.type_of(operand);
        if self.lengths_declared > declared
            && self.unit.types.is_variable(self.unit.types.pointee(ty).unwrap_or(ty))
        {
            let value = self.decay(operand)?;
            self.lengths.push(value);
        }
        Ok(operand)
    }

    /// The type of an operand, and the alignment that its declaration gives it.
    fn sizeof_operand(&mut self, operand: &Operand, pos: Pos) -> Result<(Type, Option<u32>)> {
        let operand = match operand {
            Operand::Type(name) => return Ok((self.type_name(name)?, None)),
            Operand::Expr(operand) => self.unevaluated(*operand)?,
        };
        let Expr { ref kind, ty, .. } = self.unit.exprs[operand];
        let align = match *kind {
            ExprKind::Member(_, member) if member.bits.is_some() => {
                fail!(pos, "a bit-field cannot be measured")
            }
            ExprKind::Member(_, member) => Some(member.align),
            ExprKind::Object(id) => Some(self.unit.objects[id].align.max(self.unit.types.align(ty))),
            _ => None,
        };
        Ok((ty, align))
    }

    pub(super) fn object(&mut self, id: ObjectId, pos: Pos) -> ExprId {
        self.add(ExprKind::Object(id), self.unit.objects[id].ty, pos)
    }

    fn name(&mut self, name: Name, pos: Pos) -> Result<ExprId> {
        let spelling = &*self.ast.names[name];
        match self.names.get(name) {
            Some(Meaning::Object(id)) => Ok(self.object(id, pos)),
            Some(Meaning::Enumerator(value, ty)) => Ok(self.integer(value as u128, ty, pos)),
            Some(Meaning::Typedef(_)) => fail!(pos, "`{spelling}` is a type"),
            None if matches!(spelling, "__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__") => {
                let function = self.context(pos)?.name;
                Ok(self.string(self.ast.dialect.char(), self.ast.names[function].bytes().map(u32::from), pos))
            }
            None => fail!(pos, "`{spelling}` is not declared"),
        }
    }

    pub(super) fn integer(&mut self, bits: u128, ty: Basic, pos: Pos) -> ExprId {
        self.add(ExprKind::Constant(Constant::new(ty.scalar().unwrap_or(Scalar::I32), bits)), ty.into(), pos)
    }

    pub(super) fn float(&mut self, value: f64, ty: Basic, pos: Pos) -> ExprId {
        self.add(
            ExprKind::Constant(Constant::from_float(ty.scalar().unwrap_or(Scalar::F64), value)),
            ty.into(),
            pos,
        )
    }

    fn number(&mut self, number: Number, pos: Pos) -> ExprId {
        use Basic::*;
        match number {
            Number::Float(value) => self.float(value.into(), Float, pos),
            Number::Double(value) => self.float(value, Double, pos),
            Number::LongDouble(bytes) => {
                let bits = bytes.into_iter().rfold(0, |high, byte| high << 8 | u128::from(byte));
                self.add(ExprKind::Constant(Constant::new(Scalar::F80, bits)), LongDouble.into(), pos)
            }
            Number::Float128 => self.add(ExprKind::Unsupported("`_Float128`"), LongDouble.into(), pos),
            Number::Imaginary => self.add(ExprKind::Unsupported("complex numbers"), Double.into(), pos),
            Number::Integer { value, is_decimal, is_unsigned, longs } => {
                let types = [Int, UnsignedInt, Long, UnsignedLong, LongLong, UnsignedLongLong];
                let is_allowed =
                    |ty: Basic| if ty.is_signed() { !is_unsigned } else { is_unsigned || !is_decimal };
                let mut candidates = types.into_iter().skip(2 * usize::from(longs));
                let ty = candidates.find(|&ty| is_allowed(ty) && holds(ty, value.into()));
                self.integer(value.into(), ty.unwrap_or(Int128), pos)
            }
        }
    }

    /// Equal literals share one object.
    fn string(&mut self, unit: Basic, units: impl Iterator<Item = u32>, pos: Pos) -> ExprId {
        let width = unit.size() as usize;
        let key =
            (unit, units.chain([0]).flat_map(|unit| unit.to_le_bytes().into_iter().take(width)).collect());
        let id = self.strings.get(&key).copied().unwrap_or_else(|| {
            let bytes: Vec<u8> = key.1.clone();
            let ty = self.unit.types.array_of(unit.into(), Length::Known((bytes.len() / width) as u64));
            let id = self.add_object(None, ty, Storage::StringLiteral, pos);
            let image = Image { size: bytes.len() as u64, bytes, ..Image::default() };
            self.unit.objects[id].definition = Definition::Data(Box::new(image));
            self.strings.insert(key, id);
            id
        });
        self.object(id, pos)
    }

    pub(super) fn compound_literal(
        &mut self,
        id: ObjectId,
        initializer: Initializer,
        pos: Pos,
    ) -> Result<ExprId> {
        if self.unit.objects[id].storage.is_static() {
            self.define_statically(id, &initializer)?;
            return Ok(self.object(id, pos));
        }
        Ok(self.add(ExprKind::CompoundLiteral(id, Box::new(initializer)), self.unit.objects[id].ty, pos))
    }

    fn member(&mut self, whole: ExprId, name: Identifier, pos: Pos) -> Result<ExprId> {
        let path = self.member_path(self.type_of(whole), name)?;
        Ok(path.into_iter().fold(whole, |whole, (_, member)| {
            let ty =
                member.ty.qualified(ast::Qualifiers { is_atomic: false, ..self.type_of(whole).qualifiers });
            self.add(ExprKind::Member(whole, member), ty, pos)
        }))
    }

    fn offset_of(&mut self, name: &ast::TypeName, designators: &[Designator], pos: Pos) -> Result<ExprId> {
        let mut ty = self.type_name(name)?;
        let mut offset = self.integer(0, Basic::UnsignedLong, pos);
        for &designator in designators {
            let step = match (designator, self.unit.types.array(ty)) {
                (Designator::Member(name), _) => {
                    let mut bytes = 0;
                    for (_, member) in self.member_path(ty, name)? {
                        if member.bits.is_some() {
                            fail!(name.pos, "a bit-field has no offset");
                        }
                        (ty, bytes) = (member.ty, bytes + member.offset);
                    }
                    self.integer(bytes.into(), Basic::UnsignedLong, pos)
                }
                (Designator::Index(index, None), Some((element, _))) => {
                    let (index, size) = (self.integer_value(index, "an index")?, self.size_of(element, pos)?);
                    ty = element;
                    self.binary(BinaryOperator::Multiply, size, index, pos)?
                }
                _ => fail!(pos, "this does not designate a part of {}", self.show(ty)),
            };
            offset = self.binary(BinaryOperator::Add, offset, step, pos)?;
        }
        Ok(match self.unit.evaluate_number(offset) {
            Some(bytes) => self.integer(bytes.bits(), Basic::UnsignedLong, pos),
            None => self.convert(offset, Type::SIZE),
        })
    }

    fn generic(
        &mut self,
        value: ast::ExprId,
        associations: &[(Option<ast::TypeName>, ast::ExprId)],
        pos: Pos,
    ) -> Result<ExprId> {
        let value = self.value(value)?;
        let ty = self.type_of(value).unqualified();
        let (mut chosen, mut default) = (None, None);
        for (name, result) in associations {
            let result = self.expression(*result)?;
            match name.as_ref().map(|name| self.type_name(name)).transpose()? {
                Some(candidate) if self.unit.types.composite(candidate, ty).is_some() => {
                    chosen = chosen.or(Some(result))
                }
                None if default.replace(result).is_some() => fail!(pos, "this `_Generic` has two defaults"),
                _ => {}
            }
        }
        match chosen.or(default) {
            Some(result) => Ok(result),
            None => fail!(pos, "this `_Generic` has no association for {}", self.show(ty)),
        }
    }
}
