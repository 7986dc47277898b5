//! Turns specifiers, declarators and attributes into types.

use super::tree::{ExprId, ExprKind, ObjectId, Storage};
use super::types::*;
use super::{Checker, Meaning, Tag};
use crate::Pos;
use crate::error::{Fault, Result, fail};
use crate::lex::Name;
use crate::parse::ast::{
    self, ArrayLength, Attribute, BaseType, Derivation, Identifier, Operand, StorageClass,
};
use crate::support::ensure_stack;

/// The greatest size of a type, which a `ptrdiff_t` can still span.
pub(super) const MAX_SIZE: u64 = i64::MAX as u64;
const MAX_ALIGN: u64 = 1 << 28;
const MAX_TYPE_DEPTH: u32 = 1000;

/// What the attributes of a declaration add up to.
#[derive(Clone, Default)]
pub(super) struct AttributeSet {
    pub align: Option<u32>,
    pub mode: Option<u32>,
    pub is_packed: bool,
    pub is_transparent: bool,
    pub is_gnu_inline: bool,
    pub symbol: Option<String>,
    pub cleanup: Option<ast::ExprId>,
    pub of_symbol: super::symbol::SymbolAttributes,
    pub never_returns: bool,
    pub zero_unset: bool,
    pub inlining: ir::Inlining,
    pub unsupported_type: Option<&'static str>,
    pub unsupported_object: Option<&'static str>,
}

/// What specifiers, and perhaps a declarator, say.
pub(super) struct Declared {
    pub ty: Type,
    pub attrs: AttributeSet,
    /// Present if the declarator ends in a prototype.
    pub parameters: Option<Parameters>,
}

/// What a function's definition takes over from its prototype.
#[derive(Default)]
pub(super) struct Parameters {
    pub objects: Vec<ObjectId>,
    pub names: Vec<(Name, Meaning)>,
    pub tags: Vec<(Name, Tag)>,
    pub lengths: Vec<ExprId>,
}

impl Checker<'_> {
    pub(super) fn attrs(&mut self, attributes: &[Attribute]) -> Result<AttributeSet> {
        self.add_attrs(AttributeSet::default(), attributes)
    }

    fn add_attrs(&mut self, mut attrs: AttributeSet, attributes: &[Attribute]) -> Result<AttributeSet> {
        for attribute in attributes {
            match attribute {
                Attribute::Aligned(None) => attrs.align = attrs.align.max(Some(16)),
                Attribute::Aligned(Some(value)) | Attribute::Alignas(Operand::Expr(value)) => {
                    let (align, pos) =
                        (self.unsigned_constant(*value, "an alignment")?, self.ast.exprs[*value].pos);
                    if align > MAX_ALIGN {
                        fail!(pos, "this alignment passes the limit of {MAX_ALIGN} bytes");
                    } else if align != 0 && !align.is_power_of_two() {
                        fail!(pos, "an alignment must be a power of two");
                    }
                    attrs.align = attrs.align.max(Some(align as u32).filter(|&align| align != 0));
                }
                Attribute::Alignas(Operand::Type(name)) => {
                    let ty = self.type_name(name)?;
                    attrs.align = attrs.align.max(Some(self.unit.types.align(ty)));
                }
                Attribute::Cleanup(function) => attrs.cleanup = Some(*function),
                Attribute::OfSymbol(attribute) => {
                    self.add_symbol_attribute(&mut attrs.of_symbol, attribute)?
                }
                Attribute::Inlining(advice) => attrs.inlining = attrs.inlining.max(*advice),
                Attribute::NeverReturns => attrs.never_returns = true,
                Attribute::ZeroUnset => attrs.zero_unset = true,
                Attribute::Packed => attrs.is_packed = true,
                Attribute::Mode(size) => attrs.mode = Some(*size),
                Attribute::TransparentUnion => attrs.is_transparent = true,
                Attribute::GnuInline => attrs.is_gnu_inline = true,
                Attribute::Symbol(symbol) => attrs.symbol = Some(symbol.clone()),
                Attribute::UnsupportedType(feature) => {
                    (attrs.unsupported_type, attrs.unsupported_object) = (Some(*feature), Some(*feature))
                }
                Attribute::UnsupportedObject(feature) => attrs.unsupported_object = Some(feature),
            }
        }
        Ok(attrs)
    }

    /// `is_alone` says that no declarator follows.
    pub(super) fn specified(&mut self, id: ast::SpecifiersId, is_alone: bool) -> Result<Declared> {
        let specifiers = &self.ast.specifiers[id];
        let ty = match &specifiers.base {
            BaseType::Basic(basic) => (*basic).into(),
            BaseType::Complex(part) => Kind::Unsupported(UnsupportedType::Complex(*part)).into(),
            BaseType::Typedef(Identifier { name, pos }) => match self.names.get(*name) {
                Some(Meaning::Typedef(ty)) => ty,
                _ => fail!(*pos, "`{}` is not a type", self.ast.names[*name]),
            },
            BaseType::Record(record) => ensure_stack(|| self.record_type(record, is_alone))?,
            BaseType::Enum(written) => self.enum_type(written)?,
            BaseType::Typeof(operand) => self.type_of_operand(operand)?,
            BaseType::TypeofUnqual(operand) => self.type_of_operand(operand)?.unqualified(),
            BaseType::Inferred => {
                fail!(specifiers.pos, "`__auto_type` needs one variable with an initialiser")
            }
        };
        let attrs = ensure_stack(|| self.attrs(&specifiers.attributes))?;
        Ok(Declared { ty: ty.qualified(specifiers.qualifiers), attrs, parameters: None })
    }

    fn type_of_operand(&mut self, operand: &Operand) -> Result<Type> {
        match operand {
            Operand::Type(name) => self.type_name(name),
            Operand::Expr(operand) => self.unevaluated(*operand).map(|operand| self.type_of(operand)),
        }
    }

    pub(super) fn declared(&mut self, base: &Declared, declarator: &ast::Declarator) -> Result<Declared> {
        let attrs = self.add_attrs(base.attrs.clone(), &declarator.attributes)?;
        let (mut ty, mut parameters, pos) = (base.ty, None, declarator.pos);
        if attrs.unsupported_type.is_some() {
            ty.kind = Kind::Unsupported(UnsupportedType::Attributed);
        } else if let Some((size, integer)) = attrs.mode.zip(ty.integer()) {
            ty.kind = Kind::Basic(Basic::integer(size, integer.is_signed()));
        }
        for derivation in declarator.derivations.iter().rev() {
            parameters = None;
            ty = match derivation {
                Derivation::Pointer(qualifiers) => self.unit.types.pointer_to(ty).qualified(*qualifiers),
                Derivation::Array(length, _) => {
                    let length = self.array_length(*length, pos)?;
                    self.array_type(ty, length, pos)?
                }
                _ if ty.is_array() || ty.is_function() => {
                    fail!(pos, "a function cannot return {}", self.show(ty))
                }
                Derivation::OldStyle(_) => self.unit.types.old_style_function(ty, Vec::new()),
                Derivation::Prototype { parameters: written, is_variadic } => {
                    let written = &self.ast.parameters[*written];
                    let found = parameters
                        .insert(ensure_stack(|| self.scoped(|checker| checker.parameters(written)))?);
                    let types = found.objects.iter().map(|&object| self.passed_as(object));
                    let (result, parameters) = (ty.unqualified(), types.collect());
                    let signature =
                        Signature { result, parameters, is_variadic: *is_variadic, is_prototype: true };
                    self.unit.types.function(signature)
                }
            };
            self.limit_depth(ty, pos)?;
        }
        self.limit_depth(ty, pos)?;
        Ok(Declared { ty, attrs, parameters })
    }

    pub(super) fn limit_depth(&self, ty: Type, pos: Pos) -> Result<()> {
        if self.unit.types.depth(ty) > MAX_TYPE_DEPTH {
            fail!(pos, "this type passes the limit of {MAX_TYPE_DEPTH} levels");
        }
        Ok(())
    }

    pub(super) fn type_name(&mut self, name: &ast::TypeName) -> Result<Type> {
        ensure_stack(|| {
            let base = self.specified(name.specifiers, false)?;
            Ok(self.declared(&base, &name.declarator)?.aligned_type())
        })
    }

    fn array_length(&mut self, length: ArrayLength, pos: Pos) -> Result<Length> {
        let value = match length {
            ArrayLength::Absent => return Ok(Length::Unknown),
            ArrayLength::Unspecified => None,
            ArrayLength::Given(value) => Some(self.integer_value(value, "an array's length")?),
        };
        if let Some(length) = value.and_then(|value| self.unit.evaluate_number(value)) {
            if length.integer() < 0 {
                fail!(pos, "an array cannot have a negative length");
            } else if length.is_zero() {
                self.ast.dialect.extension(pos, || "an array needs at least one element")?;
            }
            return Ok(Length::Known(length.integer().try_into().unwrap_or(u64::MAX)));
        }
        if self.names.at_file_scope() {
            fail!(pos, "outside a function, an array's length must be constant");
        }
        let holder = self.add_object(None, Type::SIZE, Storage::Automatic, pos);
        if let Some(mut value) = value {
            if self.unit.types.size(self.type_of(value)) > Some(8) {
                value = self.checked_size(value, pos)?;
            }
            let (target, value) = (self.object(holder, pos), self.convert(value, Type::SIZE));
            let assignment = self.add(ExprKind::Assign(target, value), Type::SIZE, pos);
            self.lengths.push(assignment);
            self.lengths_declared += 1;
        }
        Ok(Length::Variable(holder))
    }

    pub(super) fn array_type(&mut self, element: Type, length: Length, pos: Pos) -> Result<Type> {
        if !self.unit.types.is_complete(element) {
            fail!(pos, "an array cannot have elements of the incomplete type {}", self.show(element));
        }
        let ty = self.unit.types.array_of(element, length);
        if self.unit.types.size(ty).is_some_and(|size| size > MAX_SIZE) {
            fail!(pos, "the size of this array passes the limit of {MAX_SIZE} bytes");
        }
        Ok(ty)
    }

    fn parameters(&mut self, written: &[ast::TypeName]) -> Result<Parameters> {
        let first_length = self.lengths.len();
        let mut objects = Vec::with_capacity(written.len());
        for parameter in written {
            let base = self.specified(parameter.specifiers, false)?;
            let ty = self.declared(&base, &parameter.declarator)?.ty;
            if written.len() == 1 && ty == Type::VOID && parameter.declarator.name.is_none() {
                break;
            }
            objects.push(self.parameter(parameter.specifiers, &parameter.declarator, ty)?);
        }
        let lengths = self.lengths.split_off(first_length);
        Ok(Parameters { objects, names: self.names.innermost(), tags: self.tags.innermost(), lengths })
    }

    /// Declares a parameter, whose type was written as `ty`.
    pub(super) fn parameter(
        &mut self,
        specifiers: ast::SpecifiersId,
        declarator: &ast::Declarator,
        ty: Type,
    ) -> Result<ObjectId> {
        let types = &mut self.unit.types;
        let ty = match (types.array(ty), declarator.derivations.first()) {
            (Some((element, _)), Some(Derivation::Array(_, qualifiers))) => {
                types.pointer_to(element).qualified(*qualifiers)
            }
            (Some((element, _)), _) => types.pointer_to(element),
            _ if ty.is_function() => types.pointer_to(ty),
            _ if ty.is_void() => {
                let message = "a parameter cannot have the type `void`";
                self.ast.dialect.extension(declarator.pos, || message)?;
                declarator.name.map(|_| ty).ok_or_else(|| Fault::new(declarator.pos, message))?
            }
            _ => ty,
        };
        let is_register = self.ast.specifiers[specifiers].storage == Some(StorageClass::Register);
        let storage = if is_register { Storage::Register } else { Storage::Automatic };
        let object = self.add_object(declarator.name, ty, storage, declarator.pos);
        if let Some(name) = declarator.name {
            self.bind_new(Identifier { name, pos: declarator.pos }, Meaning::Object(object))?;
        }
        Ok(object)
    }

    /// A transparent union of pointers, such as glibc's socket address, takes any pointer.
    fn passed_as(&mut self, parameter: ObjectId) -> Type {
        let (ty, types) = (self.unit.objects[parameter].ty, &mut self.unit.types);
        let is_transparent = types.record(ty).is_some_and(|record| record.is_transparent);
        match types.body(ty) {
            Some(body) if is_transparent && body.members.iter().all(|member| member.ty.is_pointer()) => {
                types.pointer_to(Type::VOID.qualified(Qualifiers { is_const: true, ..Qualifiers::default() }))
            }
            _ => ty.unqualified(),
        }
    }
}

impl Declared {
    /// The type as a typedef or type name gives it, where an alignment belongs to the type itself.
    pub fn aligned_type(&self) -> Type {
        Type { align_log: self.attrs.align.map(|align| align.ilog2() as u8).or(self.ty.align_log), ..self.ty }
    }
}
