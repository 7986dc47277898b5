//! C's types. Derived ones are interned, so that a [`Type`] is a small value.

use std::hash::Hash;
use std::num::NonZeroU16;
use std::sync::Arc;

use ir::{Id, Table};
use rustc_hash::FxHashMap;

use super::tree::ObjectId;
use crate::lex::Name;
pub(crate) use crate::parse::ast::{Basic, Qualifiers};
use crate::scalar::Scalar;
use crate::support::ensure_stack;

ir::ids! {
    PointerId,
    ArrayId,
    SignatureId,
    RecordId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Type {
    pub kind: Kind,
    /// An array holds those of its elements.
    pub qualifiers: Qualifiers,
    /// The logarithm of the alignment that a typedef asked for.
    pub align_log: Option<u8>,
    /// The enum that an integer type was written as, counted from 1.
    pub enumeration: Option<NonZeroU16>,
}

#[derive(Debug)]
pub(crate) struct Enumeration {
    pub tag: Option<Name>,
    pub values: Vec<(Name, i128)>,
}

/// An enum is its underlying integer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Basic(Basic),
    Pointer(PointerId),
    Array(ArrayId),
    Function(SignatureId),
    Record(RecordId),
    Unsupported(UnsupportedType),
}

/// A type that can be declared, and whose values cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum UnsupportedType {
    Complex(Basic),
    Float16,
    Float128,
    Attributed,
}

impl UnsupportedType {
    pub fn feature(self) -> &'static str {
        match self {
            Self::Complex(_) => "complex numbers",
            Self::Float16 => "`_Float16`",
            Self::Float128 => "`_Float128`",
            Self::Attributed => {
                "vector types, or the `mode`, `scalar_storage_order` or `ms_struct` of this type"
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Length {
    Known(u64),
    Unknown,
    /// Held by a hidden variable.
    Variable(ObjectId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Signature {
    pub result: Type,
    /// Without a prototype, those of an old-style definition after promotion.
    pub parameters: Vec<Type>,
    pub is_variadic: bool,
    pub is_prototype: bool,
}

#[derive(Debug)]
pub(crate) struct Record {
    pub tag: Option<Arc<str>>,
    pub is_union: bool,
    pub is_transparent: bool,
    pub body: Option<RecordBody>,
}

#[derive(Debug, Default)]
pub(crate) struct RecordBody {
    /// Without the unnamed bit-fields.
    pub members: Vec<Member>,
    /// The bytes of those, which count when the record is passed.
    pub unnamed_bytes: Vec<std::ops::Range<u64>>,
    /// For each name, the member that has it or the anonymous member that holds it.
    pub by_name: FxHashMap<Name, usize>,
    pub size: u64,
    pub align: u32,
    pub depth: u32,
    pub has_const: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub name: Option<Name>,
    pub ty: Type,
    pub offset: u64,
    pub align: u32,
    pub bits: Option<Bits>,
}

/// Where a bit-field lies, counted from its first byte.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bits {
    pub shift: u8,
    pub width: u8,
}

impl Bits {
    /// How many bytes it touches.
    pub fn span(self) -> u64 {
        (u64::from(self.shift) + u64::from(self.width)).div_ceil(8)
    }
}

impl Basic {
    /// `None` for `void`.
    pub fn scalar(self) -> Option<Scalar> {
        use Basic::*;
        Some(match self {
            Char | SignedChar => Scalar::I8,
            Bool | CharWithoutSign | UnsignedChar => Scalar::U8,
            Short => Scalar::I16,
            UnsignedShort => Scalar::U16,
            Int => Scalar::I32,
            UnsignedInt => Scalar::U32,
            Long | LongLong => Scalar::I64,
            UnsignedLong | UnsignedLongLong => Scalar::U64,
            Int128 => Scalar::I128,
            UnsignedInt128 => Scalar::U128,
            Float => Scalar::F32,
            Double => Scalar::F64,
            LongDouble => Scalar::F80,
            Void => return None,
        })
    }

    pub fn size(self) -> u32 {
        self.scalar().map_or(1, Scalar::size)
    }

    pub fn is_signed(self) -> bool {
        self.scalar().is_some_and(Scalar::is_signed)
    }

    /// The integer type of lowest rank with that size.
    pub fn integer(size: u32, is_signed: bool) -> Basic {
        use Basic::*;
        let (signed, unsigned) = match size {
            1 => (SignedChar, UnsignedChar),
            2 => (Short, UnsignedShort),
            4 => (Int, UnsignedInt),
            8 => (Long, UnsignedLong),
            _ => (Int128, UnsignedInt128),
        };
        if is_signed { signed } else { unsigned }
    }
}

impl From<Kind> for Type {
    fn from(kind: Kind) -> Type {
        Type::new(kind)
    }
}

impl From<Basic> for Type {
    fn from(basic: Basic) -> Type {
        Type::new(Kind::Basic(basic))
    }
}

impl Type {
    pub const VOID: Type = Type::new(Kind::Basic(Basic::Void));
    pub const INT: Type = Type::new(Kind::Basic(Basic::Int));
    pub const LONG: Type = Type::new(Kind::Basic(Basic::Long));
    pub const SIZE: Type = Type::new(Kind::Basic(Basic::UnsignedLong));

    const fn new(kind: Kind) -> Type {
        let qualifiers = Qualifiers { is_const: false, is_volatile: false, is_atomic: false };
        Type { kind, qualifiers, align_log: None, enumeration: None }
    }

    pub fn unqualified(self) -> Type {
        Type { enumeration: self.enumeration, ..Type::new(self.kind) }
    }

    pub fn qualified(self, more: Qualifiers) -> Type {
        Type { qualifiers: self.qualifiers.union(more), ..self }
    }

    pub fn is(self, basic: Basic) -> bool {
        self.kind == Kind::Basic(basic)
    }

    pub fn is_void(self) -> bool {
        self.is(Basic::Void)
    }

    pub fn integer(self) -> Option<Basic> {
        match self.kind {
            Kind::Basic(basic) if Basic::Void < basic && basic < Basic::Float => Some(basic),
            _ => None,
        }
    }

    pub fn is_integer(self) -> bool {
        self.integer().is_some()
    }

    pub fn is_arithmetic(self) -> bool {
        matches!(self.kind, Kind::Basic(_) | Kind::Unsupported(_)) && !self.is_void()
    }

    pub fn is_pointer(self) -> bool {
        matches!(self.kind, Kind::Pointer(_))
    }

    pub fn is_scalar(self) -> bool {
        self.is_arithmetic() || self.is_pointer()
    }

    /// Whether some of its bytes may be no part of its value.
    pub fn may_have_padding(self) -> bool {
        !self.is_scalar() || self.is(Basic::LongDouble)
    }

    pub fn is_array(self) -> bool {
        matches!(self.kind, Kind::Array(_))
    }

    pub fn is_function(self) -> bool {
        matches!(self.kind, Kind::Function(_))
    }

    pub fn is_record(self) -> bool {
        matches!(self.kind, Kind::Record(_))
    }
}

/// Gives equal values one id, and keeps how deep each is.
#[derive(Debug)]
struct Interner<K, V> {
    entries: Table<K, (V, u32)>,
    ids: FxHashMap<V, K>,
}

impl<K: Id, V> Default for Interner<K, V> {
    fn default() -> Self {
        Interner { entries: Table::default(), ids: FxHashMap::default() }
    }
}

impl<K: Id, V: Clone + Eq + Hash> Interner<K, V> {
    fn intern(&mut self, value: V, inner_depth: u32) -> K {
        *self.ids.entry(value).or_insert_with_key(|value| self.entries.push((value.clone(), inner_depth + 1)))
    }
}

/// The derived types of a unit.
#[derive(Debug, Default)]
pub(crate) struct Types {
    pointers: Interner<PointerId, Type>,
    arrays: Interner<ArrayId, (Type, Length)>,
    signatures: Interner<SignatureId, Signature>,
    pub records: Table<RecordId, Record>,
    enumerations: Vec<Enumeration>,
    /// Parameters may share their types, so the same pair can come up exponentially often.
    composites: FxHashMap<(SignatureId, SignatureId), Type>,
}

impl Types {
    pub fn enumerated(&mut self, underlying: Basic, enumeration: Enumeration) -> Type {
        self.enumerations.push(enumeration);
        let enumeration = u16::try_from(self.enumerations.len()).ok().and_then(NonZeroU16::new);
        Type { enumeration, ..underlying.into() }
    }

    pub fn enumeration(&self, ty: Type) -> Option<&Enumeration> {
        self.enumerations.get(usize::from(ty.enumeration?.get()) - 1)
    }

    pub fn pointer_to(&mut self, pointee: Type) -> Type {
        Kind::Pointer(self.pointers.intern(pointee, self.depth(pointee))).into()
    }

    pub fn array_of(&mut self, element: Type, length: Length) -> Type {
        let bare = Type { qualifiers: Qualifiers::default(), ..element };
        Type::new(Kind::Array(self.arrays.intern((bare, length), self.depth(element))))
            .qualified(element.qualifiers)
    }

    pub fn function(&mut self, signature: Signature) -> Type {
        let depth = |&ty| self.depth(ty);
        let depth = signature.parameters.iter().map(depth).fold(depth(&signature.result), u32::max);
        Kind::Function(self.signatures.intern(signature, depth)).into()
    }

    pub fn old_style_function(&mut self, result: Type, parameters: Vec<Type>) -> Type {
        let result = result.unqualified();
        self.function(Signature { result, parameters, is_variadic: false, is_prototype: false })
    }

    pub fn pointee(&self, ty: Type) -> Option<Type> {
        let Kind::Pointer(id) = ty.kind else { return None };
        Some(self.pointers.entries[id].0)
    }

    pub fn array(&self, ty: Type) -> Option<(Type, Length)> {
        let Kind::Array(id) = ty.kind else { return None };
        let (element, length) = self.arrays.entries[id].0;
        Some((element.qualified(ty.qualifiers), length))
    }

    pub fn signature(&self, ty: Type) -> Option<&Signature> {
        let Kind::Function(id) = ty.kind else { return None };
        Some(&self.signatures.entries[id].0)
    }

    pub fn record(&self, ty: Type) -> Option<&Record> {
        let Kind::Record(id) = ty.kind else { return None };
        Some(&self.records[id])
    }

    pub fn body(&self, ty: Type) -> Option<&RecordBody> {
        self.record(ty)?.body.as_ref()
    }

    /// How many types lie inside each other in this one.
    pub fn depth(&self, ty: Type) -> u32 {
        match ty.kind {
            Kind::Basic(_) | Kind::Unsupported(_) => 0,
            Kind::Pointer(id) => self.pointers.entries[id].1,
            Kind::Array(id) => self.arrays.entries[id].1,
            Kind::Function(id) => self.signatures.entries[id].1,
            Kind::Record(_) => self.body(ty).map_or(0, |body| body.depth),
        }
    }

    /// The type, its element type, that one's element type, and so on.
    pub fn with_elements(&self, ty: Type) -> impl Iterator<Item = Type> {
        std::iter::successors(Some(ty), |&ty| Some(self.array(ty)?.0))
    }

    /// The size of a complete type, if it is constant.
    pub fn size(&self, ty: Type) -> Option<u64> {
        self.with_elements(ty).try_fold(1u64, |count, ty| {
            Some(count.saturating_mul(match ty.kind {
                Kind::Basic(Basic::Void) | Kind::Function(_) => return None,
                Kind::Basic(basic) => basic.size().into(),
                Kind::Pointer(_) => 8,
                Kind::Record(_) => self.body(ty)?.size,
                Kind::Unsupported(UnsupportedType::Complex(part)) => 2 * u64::from(part.size()),
                Kind::Unsupported(UnsupportedType::Float16) => 2,
                Kind::Unsupported(_) => 16,
                Kind::Array(_) => match self.array(ty)?.1 {
                    Length::Known(length) => length,
                    _ => return None,
                },
            }))
        })
    }

    pub fn align(&self, ty: Type) -> u32 {
        let own = |ty: Type| match (ty.align_log, ty.kind) {
            (Some(log), _) => Some(1 << log),
            (_, Kind::Array(_)) => None,
            _ if ty.qualifiers.is_atomic
                && let Some(word) = self.word_of_size(ty) =>
            {
                Some(word.size().max(self.align(ty.unqualified())))
            }
            (_, Kind::Record(_)) => Some(self.body(ty).map_or(1, |body| body.align)),
            (_, Kind::Unsupported(UnsupportedType::Complex(part))) => Some(part.size()),
            _ => Some(self.size(ty).unwrap_or(1) as u32),
        };
        self.with_elements(ty).find_map(own).unwrap_or(1)
    }

    /// The unsigned integer type that is as large as this type.
    fn word_of_size(&self, ty: Type) -> Option<Basic> {
        let size = self.size(ty).filter(|&size| size.is_power_of_two() && size <= 16)?;
        Some(Basic::integer(size as u32, false))
    }

    /// The integer or pointer type in which an atomic access moves values of this type, if there is one.
    pub fn atomic_word(&self, ty: Type) -> Option<Type> {
        if ty.is_integer() || ty.is_pointer() {
            return Some(ty.unqualified());
        }
        let has_bits = ty.is_record() || ty.is_array() || self.scalar(ty).is_some_and(Scalar::is_float);
        self.word_of_size(ty).filter(|_| has_bits).map(Type::from)
    }

    /// Whether the size is computed when the program runs.
    pub fn is_variable(&self, ty: Type) -> bool {
        self.with_elements(ty).any(|ty| matches!(self.array(ty), Some((_, Length::Variable(_)))))
    }

    pub fn is_complete(&self, ty: Type) -> bool {
        match self.array(ty) {
            Some((_, length)) => length != Length::Unknown,
            None => self.size(ty).is_some(),
        }
    }

    /// `None` for a type that is not scalar, or is not supported.
    pub fn scalar(&self, ty: Type) -> Option<Scalar> {
        match (ty.kind, self.pointee(ty)) {
            (Kind::Basic(basic), _) => basic.scalar(),
            (_, pointee) => {
                Some(if pointee?.is_function() { Scalar::FunctionPointer } else { Scalar::DataPointer })
            }
        }
    }

    /// The name of the feature that values of this type need, if Whale lacks it.
    pub fn unsupported(&self, ty: Type) -> Option<&'static str> {
        match ty.kind {
            Kind::Unsupported(unsupported) => Some(unsupported.feature()),
            _ => None,
        }
    }

    /// The type that has what either says, if the two are compatible.
    pub fn composite(&mut self, left: Type, right: Type) -> Option<Type> {
        if left.qualifiers != right.qualifiers || self.are_different_enums(left, right) {
            return None;
        }
        if left.kind == right.kind {
            return Some(left);
        }
        ensure_stack(|| {
            let merged = match (left.kind, right.kind) {
                (Kind::Pointer(_), Kind::Pointer(_)) => {
                    let pointee = self.composite(self.pointee(left)?, self.pointee(right)?)?;
                    self.pointer_to(pointee)
                }
                (Kind::Array(_), Kind::Array(_)) => {
                    let (left, right) = (self.array(left)?, self.array(right)?);
                    let length = match (left.1, right.1) {
                        (Length::Known(one), Length::Known(other)) if one != other => return None,
                        (Length::Unknown, length) | (_, length @ Length::Known(_)) | (length, _) => length,
                    };
                    let element = self.composite(left.0, right.0)?;
                    self.array_of(element, length)
                }
                (Kind::Function(one), Kind::Function(other))
                    if let Some(&known) = self.composites.get(&(one, other)) =>
                {
                    known
                }
                (Kind::Function(one), Kind::Function(other)) => {
                    let merged = self
                        .composite_function(self.signature(left)?.clone(), self.signature(right)?.clone())?;
                    self.composites.insert((one, other), merged);
                    merged
                }
                _ => return None,
            };
            Some(Type { kind: merged.kind, ..left })
        })
    }

    /// An enum that is only declared so far may turn out to be either.
    fn are_different_enums(&self, left: Type, right: Type) -> bool {
        let is_defined = |ty| self.enumeration(ty).is_some_and(|it| !it.values.is_empty());
        left.enumeration != right.enumeration && is_defined(left) && is_defined(right)
    }

    fn composite_function(&mut self, left: Signature, right: Signature) -> Option<Type> {
        let result = self.composite(left.result, right.result)?;
        let (mut merged, other) = if left.is_prototype { (left, right) } else { (right, left) };
        if other.is_prototype {
            if (merged.is_variadic, merged.parameters.len()) != (other.is_variadic, other.parameters.len()) {
                return None;
            }
            for (parameter, other) in merged.parameters.iter_mut().zip(other.parameters) {
                *parameter = self.composite(*parameter, other)?;
            }
        } else if !other.parameters.is_empty()
            && merged.is_prototype
            && merged.parameters.len() != other.parameters.len()
        {
            return None;
        }
        Some(self.function(Signature { result, ..merged }))
    }

    /// Whether the types are compatible, apart from their own qualifiers.
    pub fn are_compatible(&mut self, left: Type, right: Type) -> bool {
        self.composite(left.unqualified(), right.unqualified()).is_some()
    }
}
