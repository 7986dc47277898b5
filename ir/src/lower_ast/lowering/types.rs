//! Types and signatures.

use rustc_hash::FxHashSet;

use super::context::{Context, wrong_kind};
use super::error::{Fallible, LowerErrorKind as Kind};
use crate::lower_ast::ast::{self, At, Member, TypeKind};
use crate::lower_ast::node::with_stack;
use crate::lower_ast::well_formed::{float_type, integer_type};
use crate::{CallingConvention, FunctionSignature, Layout, Type, TypeClass};

/// The first member whose name an earlier one has.
pub(super) fn repeated_member(members: &[Member]) -> Option<&Member> {
    let mut names = FxHashSet::default();
    members.iter().find(|member| !names.insert(&member.name))
}

impl Context<'_> {
    pub fn ty(&mut self, ty: &ast::Type) -> Fallible<Type> {
        self.depth.types += 1;
        self.depth.check().map_err(|cause| self.fault(ty.at, cause))?;
        let lowered = with_stack(|| self.bare_type(ty))?;
        self.depth.types -= 1;
        Ok(lowered)
    }

    pub fn layout(&self, ty: &Type, at: At) -> Fallible<Layout> {
        ty.layout().ok_or_else(|| self.fault(at, Kind::NoLayout(ty.clone())))
    }

    pub fn signature<'t>(&self, pointer: &'t Type, at: At) -> Fallible<&'t FunctionSignature> {
        pointer
            .signature()
            .ok_or_else(|| self.fault(at, wrong_kind("a callee", "a function pointer", pointer)))
    }

    /// The type of a pointer to a function with this signature.
    pub fn function_pointer(&mut self, signature: &ast::Signature, at: At) -> Fallible<Type> {
        if signature.variadic {
            return Err(self.fault(at, Kind::Variadic));
        }
        self.function_pointer_of(&signature.params, &signature.ret, signature.convention, at)
    }

    pub fn function_pointer_of<'t>(
        &mut self,
        params: impl IntoIterator<Item = &'t ast::Type>,
        ret: &ast::Type,
        convention: CallingConvention,
        at: At,
    ) -> Fallible<Type> {
        let params = params.into_iter().map(|param| self.ty(param)).collect::<Fallible<Vec<_>>>()?;
        let ret = self.ty(ret)?;
        if convention == CallingConvention::SysV64 && params.iter().chain([&ret]).any(Type::is_aggregate) {
            return Err(self.fault(at, Kind::AggregateInSysV64));
        }
        self.shared(Type::fn_ptr(FunctionSignature { params, ret, convention, variadic: false }), at)
    }

    fn bare_type(&mut self, ty: &ast::Type) -> Fallible<Type> {
        match ty.kind {
            TypeKind::Void => Ok(Type::Void),
            TypeKind::Bool => Ok(Type::Bool),
            TypeKind::Int { bits, signed } => {
                integer_type(bits, signed).map_err(|cause| self.fault(ty.at, cause))
            }
            TypeKind::Float { bits } => float_type(bits).map_err(|cause| self.fault(ty.at, cause)),
            TypeKind::Ptr(ref pointee) => self.ty(pointee).map(Type::ptr),
            TypeKind::Array { ref elem, len } => Ok(Type::array(self.ty(elem)?, len)),
            TypeKind::FnPtr(ref signature) => self.function_pointer(signature, ty.at),
            TypeKind::Opaque(ref name) => Err(self.fault(ty.at, Kind::OpaqueType(name.clone()))),
            TypeKind::Struct { ref fields } => {
                if let Some(field) = repeated_member(fields) {
                    return Err(self.fault(field.at, Kind::DuplicateField(field.name.clone())));
                }
                let types = fields.iter().map(|field| self.field_type(field)).collect::<Fallible<_>>()?;
                self.shared(Type::structure(types), ty.at)
            }
        }
    }

    fn field_type(&mut self, field: &Member) -> Fallible<Type> {
        match self.ty(&field.ty)? {
            _ if field.name.is_empty() => Err(self.fault(field.at, Kind::UnnamedField)),
            ty if TypeClass::Scalar.contains(&ty) => Ok(ty),
            ty => Err(self.fault(field.ty.at, wrong_kind("a field", "a scalar", &ty))),
        }
    }

    /// The program's one copy of a struct or function pointer type, which is checked when it is new.
    fn shared(&mut self, ty: Type, at: At) -> Fallible<Type> {
        if let Some(known) = self.shared_types.get(&ty) {
            return Ok(known.clone());
        }
        self.checker.storable(&ty).map_err(|cause| self.fault(at, cause))?;
        self.shared_types.insert(ty.clone());
        Ok(ty)
    }
}
