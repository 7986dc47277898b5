//! The named structs and unions of a native program.
//!
//! Types of the IR cannot refer to themselves. So within a struct, a pointer that leads to any struct is *held* as
//! `ptr<void>`, and gets its true type when the field is named. A union is held as a struct of plain words.

use rustc_hash::{FxHashMap, FxHashSet};

use super::context::{Context, wrong_kind};
use super::error::{Fallible, LowerErrorKind as Kind};
use crate::lower_ast::ast::{self, At, Member, Name, NamedType, TypeKind};
use crate::lower_ast::node::with_stack;
use crate::lower_ast::wording::nearest;
use crate::{Layout, SourceTypeId, Type};

/// The psABI passes a larger aggregate in memory, whatever it holds.
const LARGEST_IN_REGISTERS: u64 = 16;

enum Progress {
    Waiting,
    Begun,
    Done(Type),
}

#[derive(Default)]
pub(super) struct NamedTypes<'a> {
    definitions: FxHashMap<&'a str, (&'a NamedType, Progress)>,
    /// How many are begun and not done.
    open: usize,
    /// The structs that are or hold a union, and so may have bytes without a value.
    partial: FxHashSet<Type>,
    pub descriptions: FxHashMap<Name, SourceTypeId>,
}

impl<'a> NamedTypes<'a> {
    pub fn definition(&self, name: &str) -> Option<&'a NamedType> {
        self.definitions.get(name).map(|(definition, _)| *definition)
    }

    pub fn is_partial(&self, mut ty: &Type) -> bool {
        while let Type::Array(element, _) = ty {
            ty = element;
        }
        !self.partial.is_empty() && self.partial.contains(ty)
    }
}

/// A struct or union type, with its fields as they were written.
pub(super) struct Record<'a> {
    pub ty: Type,
    pub members: &'a [Member],
    pub is_union: bool,
}

impl<'a> Context<'a> {
    pub fn define_types(&mut self, types: &'a [NamedType]) -> Fallible<()> {
        for named in types {
            self.require_native("a named type", named.at)?;
            if self.named_types.definitions.insert(&named.name, (named, Progress::Waiting)).is_some() {
                return Err(self.fault(named.at, Kind::DuplicateType(named.name.clone())));
            }
        }
        types.iter().try_for_each(|named| self.named_type(&named.name, named.at).map(drop))?;
        // What the pointers lead to could not be checked until now.
        types.iter().flat_map(|named| &named.fields).try_for_each(|field| self.ty(&field.ty).map(drop))
    }

    pub fn named_type(&mut self, name: &Name, at: At) -> Fallible<Type> {
        let named = match self.named_types.definitions.get_mut(&**name) {
            Some((_, Progress::Done(ty))) => return Ok(ty.clone()),
            Some((_, Progress::Begun)) => return Err(self.fault(at, Kind::RecursiveType(name.clone()))),
            Some((named, progress)) => {
                *progress = Progress::Begun;
                *named
            }
            None => {
                let suggestion = nearest(name, self.named_types.definitions.keys().copied()).map(Name::from);
                return Err(self.fault(at, Kind::UnknownType { name: name.clone(), suggestion }));
            }
        };
        self.named_types.open += 1;
        let types = self.field_types(&named.fields)?;
        self.named_types.open -= 1;
        let ty = match (named.union, named.packed) {
            (false, None) => Type::structure(types),
            (false, Some(align)) => Type::packed(types, align),
            (true, None) => overlay(&types),
            (true, Some(_)) => return Err(self.fault(named.at, Kind::PackedUnion)),
        };
        let ty = self.shared_aggregate(ty, named.at)?;
        self.named_types.partial.extend(named.union.then(|| ty.clone()));
        self.named_types.definitions.insert(&named.name, (named, Progress::Done(ty.clone())));
        Ok(ty)
    }

    pub fn shared_aggregate(&mut self, ty: Type, at: At) -> Fallible<Type> {
        let ty = self.shared(ty, at)?;
        let mut fields = ty.fields().into_iter().flat_map(|fields| fields.types());
        if fields.any(|field| self.named_types.is_partial(field)) {
            self.named_types.partial.insert(ty.clone());
        }
        Ok(ty)
    }

    /// The type as which a field is held.
    pub fn held_type(&mut self, ty: &ast::Type) -> Fallible<Type> {
        self.depth.types += 1;
        self.admit(ty)?;
        let held = with_stack(|| match &ty.kind {
            TypeKind::Array { elem, len } => Ok(Type::array(self.held_type(elem)?, *len)),
            TypeKind::Ptr(_) | TypeKind::FnPtr(_) if leads_to_struct(ty) => {
                if self.named_types.open == 0 {
                    self.bare_type(ty)?;
                }
                Ok(Type::ptr(Type::Void))
            }
            _ => self.bare_type(ty),
        })?;
        self.depth.types -= 1;
        Ok(held)
    }

    pub fn record(&mut self, role: &'static str, written: &'a ast::Type) -> Fallible<Record<'a>> {
        let ty = self.ty(written)?;
        match &written.kind {
            TypeKind::Struct { fields } => Ok(Record { ty, members: fields, is_union: false }),
            TypeKind::Named(name) if let Some(named) = self.named_types.definition(name) => {
                Ok(Record { ty, members: &named.fields, is_union: named.union })
            }
            _ => Err(self.fault(written.at, wrong_kind(role, "a struct", &ty))),
        }
    }

    /// The position of a field.
    pub fn member(&self, record: &Record, name: &Name, at: At) -> Fallible<usize> {
        record.members.iter().position(|member| member.name == *name).ok_or_else(|| {
            let suggestion = nearest(name, record.members.iter().map(|member| &*member.name)).map(Name::from);
            self.fault(at, Kind::UnknownField { name: name.clone(), suggestion })
        })
    }

    /// The position of each field that a literal gives.
    pub fn literal_positions(
        &self,
        record: &Record,
        values: &[ast::FieldValue],
        at: At,
    ) -> Fallible<Vec<usize>> {
        let mut unset: FxHashMap<_, _> = record.members.iter().map(|member| &member.name).zip(0..).collect();
        let position = |ast::FieldValue { name, at, .. }: &ast::FieldValue| match unset.remove(name) {
            Some(position) => Ok(position),
            None => self
                .member(record, name, *at)
                .and_then(|_| Err(self.fault(*at, Kind::DuplicateField(name.clone())))),
        };
        let positions = values.iter().map(position).collect::<Fallible<Vec<usize>>>()?;
        match unset.into_values().min() {
            _ if record.is_union && positions.len() != 1 => Err(self.fault(at, Kind::UnionLiteral)),
            Some(missing) if !record.is_union => {
                Err(self.fault(at, Kind::MissingField(record.members[missing].name.clone())))
            }
            _ => Ok(positions),
        }
    }
}

impl Record<'_> {
    pub fn offset(&self, position: usize) -> u64 {
        self.ty.fields().filter(|_| !self.is_union).map_or(0, |fields| fields.offsets()[position])
    }
}

fn leads_to_struct(ty: &ast::Type) -> bool {
    use TypeKind::*;
    with_stack(|| match &ty.kind {
        Struct { .. } | Named(_) => true,
        Ptr(inner) | Array { elem: inner, .. } => leads_to_struct(inner),
        FnPtr(signature) => signature.params.iter().chain([&signature.ret]).any(leads_to_struct),
        Void | Bool | Int { .. } | Float { .. } | Opaque(_) => false,
    })
}

/// A struct with the size and alignment of a union of these types, which the psABI passes as it does that union.
fn overlay(types: &[Type]) -> Type {
    let layouts = types.iter().filter_map(Type::layout);
    let Layout { size, align } = layouts.fold(Layout { size: 0, align: 1 }, |all, one| Layout {
        size: all.size.max(one.size),
        align: all.align.max(one.align),
    });
    let (unit, bits) = (u64::from(align.min(16)), 8 * align.min(16));
    let integer = Type::int(bits, false).unwrap_or(Type::U8);
    let words = size.div_ceil(align.into()).saturating_mul(u64::from(align) / unit);
    if align > 16 {
        return Type::packed(vec![Type::array(integer, words)], align);
    } else if size > LARGEST_IN_REGISTERS {
        return Type::structure(vec![Type::array(integer, words)]);
    }
    let word = |index| match Type::float(bits) {
        Some(float) if !types.iter().any(|ty| has_integer(ty, 0, index * unit..(index + 1) * unit)) => float,
        _ => integer.clone(),
    };
    Type::structure((0..words).map(word).collect())
}

/// Whether anything but a float lies in these bytes, of a small type that starts at an offset.
fn has_integer(ty: &Type, start: u64, bytes: std::ops::Range<u64>) -> bool {
    let size = |ty: &Type| ty.layout().map_or(0, |layout| layout.size);
    match ty {
        _ if size(ty) == 0 || start >= bytes.end || start + size(ty) <= bytes.start => false,
        Type::Array(element, len) => {
            (0..*len).any(|index| has_integer(element, start + index * size(element), bytes.clone()))
        }
        Type::Struct(fields) => fields
            .types()
            .iter()
            .zip(fields.offsets())
            .any(|(ty, at)| has_integer(ty, start + at, bytes.clone())),
        scalar => !scalar.is_float(),
    }
}
