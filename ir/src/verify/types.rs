//! Which types and signatures are well formed.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::items::check_align;
use super::{Checked, VerifyErrorKind as Kind, require};
use crate::{CallingConvention, Fields, FunctionSignature, MAX_TYPE_DEPTH, MAX_TYPE_NODES, Type};

#[derive(Clone, Copy, Debug)]
struct Extent {
    depth: u32,
    nodes: u32,
}

/// Checks types, visiting each shared list of fields or parameters once.
#[derive(Debug, Default)]
pub(crate) struct TypeChecker {
    c_extension: bool,
    /// By the address of the list. The type is kept so that the address is not reused.
    known: FxHashMap<usize, (Type, Extent)>,
}

impl TypeChecker {
    pub(crate) fn new(c_extension: bool) -> Self {
        TypeChecker { c_extension, known: FxHashMap::default() }
    }

    /// A type that values and memory can have.
    #[inline]
    pub(crate) fn storable(&mut self, ty: &Type) -> Checked {
        // Nearly every value is a number, or is one or two pointers away from one.
        let pointee = ty.pointee().unwrap_or(ty);
        let innermost = pointee.pointee().unwrap_or(pointee);
        if innermost.bits().is_some() {
            return self.simple(innermost);
        }
        self.measure(ty, MAX_TYPE_DEPTH)?;
        require_layout(ty)
    }

    /// The signature of a declaration, whose address must also have a valid type.
    pub(crate) fn signature(&mut self, signature: &FunctionSignature) -> Checked {
        self.measure_signature(signature, MAX_TYPE_DEPTH).map(drop)
    }

    #[inline]
    fn simple(&self, ty: &Type) -> Checked {
        require(self.c_extension || !matches!(ty, Type::F80), || Kind::NeedsCExtension("f80"))
    }

    /// A misaligned pointer would have no place for its authority.
    fn packed(&self, ty: &Type, fields: &Fields, align: u32) -> Checked {
        require(self.c_extension, || Kind::NeedsCExtension("a packed struct"))?;
        check_align(align)?;
        let holds_numbers = |field: &Type| {
            let element = if let Type::Array(element, _) = field { element } else { field };
            element.bits().is_some_and(|bits| bits > 1)
                || element.fields().is_some_and(|it| it.packing().is_some())
        };
        let is_struct = matches!(ty, Type::Struct(_));
        require(is_struct && fields.types().iter().all(holds_numbers), || Kind::InvalidPacked)
    }

    /// `room` is the depth that the type may have.
    fn measure(&mut self, ty: &Type, room: u32) -> Checked<Extent> {
        let address = match ty {
            Type::Ptr(inner) | Type::Array(inner, _) => return self.measure_parts([&**inner], room),
            Type::Struct(fields) | Type::Tuple(fields) => Arc::as_ptr(fields).addr(),
            Type::FnPtr(signature) => Arc::as_ptr(signature).addr(),
            _ => return self.simple(ty).map(|()| Extent { depth: 0, nodes: 1 }),
        };
        if let Some(&(_, extent)) = self.known.get(&address) {
            return require(extent.depth <= room, || Kind::TypeTooDeep).map(|()| extent);
        }
        if let Some(fields) = ty.fields()
            && let Some(align) = fields.packing()
        {
            self.packed(ty, fields, align)?;
        }
        let extent = match ty.signature() {
            Some(signature) => self.measure_signature(signature, room)?,
            None => self.measure_parts(ty.fields().map_or(&[][..], |fields| fields.types()), room)?,
        };
        self.known.insert(address, (ty.clone(), extent));
        Ok(extent)
    }

    fn measure_parts<'t>(&mut self, parts: impl IntoIterator<Item = &'t Type>, room: u32) -> Checked<Extent> {
        let mut whole = Extent { depth: 0, nodes: 1 };
        for part in parts {
            require(room > 0, || Kind::TypeTooDeep)?;
            let part = self.measure(part, room - 1)?;
            whole = Extent { depth: whole.depth.max(part.depth + 1), nodes: whole.nodes + part.nodes };
            require(whole.nodes <= MAX_TYPE_NODES, || Kind::TypeTooLarge)?;
        }
        Ok(whole)
    }

    fn measure_signature(&mut self, signature: &FunctionSignature, room: u32) -> Checked<Extent> {
        let parts = || signature.params.iter().chain([&signature.ret]);
        let extent = self.measure_parts(parts(), room)?;
        require(!signature.params.contains(&Type::Void), || Kind::VoidParameter)?;
        parts().filter(|ty| **ty != Type::Void).try_for_each(require_layout)?;
        match signature.convention {
            CallingConvention::Whale => require(!signature.variadic, || Kind::VariadicWhale)?,
            CallingConvention::SysV64 if self.c_extension => {}
            CallingConvention::SysV64 => {
                require(!signature.variadic, || Kind::NeedsCExtension("a variadic signature"))?;
                require(!parts().any(Type::is_aggregate), || {
                    Kind::NeedsCExtension("an aggregate in a sysv64 signature")
                })?;
            }
        }
        Ok(extent)
    }
}

pub(super) fn require_layout(ty: &Type) -> Checked {
    require(ty.layout().is_some(), || Kind::NoLayout(ty.clone()))
}
