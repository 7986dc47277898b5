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
        self.admit(ty)?;
        let lowered = with_stack(|| self.bare_type(ty))?;
        self.depth.types -= 1;
        Ok(lowered)
    }

    pub fn layout(&self, ty: &Type, at: At) -> Fallible<Layout> {
        ty.layout().ok_or_else(|| self.fault(at, Kind::NoLayout(ty.clone())))
    }

    pub fn size_of(&mut self, written: &ast::Type) -> Fallible<u64> {
        let ty = self.ty(written)?;
        self.layout(&ty, written.at).map(|layout| layout.size)
    }

    pub fn signature<'t>(&self, pointer: &'t Type, at: At) -> Fallible<&'t FunctionSignature> {
        pointer
            .signature()
            .ok_or_else(|| self.fault(at, wrong_kind("a callee", "a function pointer", pointer)))
    }

    /// The type of a `Null`.
    pub fn pointer_type(&mut self, written: &ast::Type) -> Fallible<Type> {
        match self.ty(written)? {
            ty if ty.is_pointer() => Ok(ty),
            ty => Err(self.fault(written.at, wrong_kind("this type", "a pointer", &ty))),
        }
    }

    /// The type of an array literal that has so many elements, and the type of each.
    pub fn array_of(&mut self, written: &ast::Type, found: usize, at: At) -> Fallible<(Type, Type)> {
        match &self.ty(written)? {
            array @ Type::Array(element, len) if self.native || TypeClass::Scalar.contains(element) => {
                match found as u64 == *len {
                    true => Ok((array.clone(), Type::clone(element))),
                    false => Err(self.fault(at, Kind::ElementCount { expected: *len, found })),
                }
            }
            other => {
                let needed =
                    if self.native { "an array" } else { "an array of scalars without the `native` feature" };
                Err(self.fault(written.at, wrong_kind("the type of an `Array` literal", needed, other)))
            }
        }
    }

    /// The type of a pointer to a function with this signature.
    pub fn function_pointer(&mut self, signature: &ast::Signature, at: At) -> Fallible<Type> {
        if signature.variadic && !self.native {
            return Err(self.fault(at, Kind::Variadic));
        }
        self.function_pointer_of(
            &signature.params,
            &signature.ret,
            (signature.convention, signature.variadic),
            at,
        )
    }

    pub fn function_pointer_of<'t>(
        &mut self,
        params: impl IntoIterator<Item = &'t ast::Type>,
        ret: &ast::Type,
        (convention, variadic): (CallingConvention, bool),
        at: At,
    ) -> Fallible<Type> {
        let params = params.into_iter().map(|param| self.ty(param)).collect::<Fallible<Vec<_>>>()?;
        let ret = self.ty(ret)?;
        if !self.native
            && convention == CallingConvention::SysV64
            && params.iter().chain([&ret]).any(Type::is_aggregate)
        {
            return Err(self.fault(at, Kind::AggregateInSysV64));
        }
        self.shared(Type::fn_ptr(FunctionSignature { params, ret, convention, variadic }), at)
    }

    pub fn bare_type(&mut self, ty: &ast::Type) -> Fallible<Type> {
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
                let types = self.field_types(fields)?;
                self.shared_aggregate(Type::structure(types), ty.at)
            }
            TypeKind::Named(ref name) => self.named_type(name, ty.at),
        }
    }

    /// The types that a struct of these fields holds.
    pub fn field_types(&mut self, fields: &[Member]) -> Fallible<Vec<Type>> {
        if let Some(field) = repeated_member(fields) {
            return Err(self.fault(field.at, Kind::DuplicateField(field.name.clone())));
        }
        fields.iter().map(|field| self.field_type(field)).collect()
    }

    fn field_type(&mut self, field: &Member) -> Fallible<Type> {
        match if self.native { self.held_type(&field.ty)? } else { self.ty(&field.ty)? } {
            _ if field.name.is_empty() => Err(self.fault(field.at, Kind::UnnamedField)),
            ty if TypeClass::Scalar.contains(&ty) => Ok(ty),
            ty if self.native => self.layout(&ty, field.ty.at).map(|_| ty),
            ty => {
                Err(self
                    .fault(field.ty.at, wrong_kind("a field", "a scalar without the `native` feature", &ty)))
            }
        }
    }

    /// The program's one copy of a struct or function pointer type, which is checked when it is new.
    pub fn shared(&mut self, ty: Type, at: At) -> Fallible<Type> {
        if let Some(known) = self.shared_types.get(&ty) {
            return Ok(known.clone());
        }
        self.checker.storable(&ty).map_err(|cause| self.fault(at, cause))?;
        self.shared_types.insert(ty.clone());
        Ok(ty)
    }
}
