//! Types and function signatures.

use std::fmt;
use std::sync::Arc;

use crate::Fields;

/// How deep the types of a verified module nest at most; `i32` has depth 0 and `ptr<i32>` depth 1.
pub const MAX_TYPE_DEPTH: u32 = 256;

/// How many parts a type of a verified module has at most, when it is written out in full.
pub const MAX_TYPE_NODES: u32 = 1 << 22;

/// The type of a value. Cloning one is cheap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// No value.
    Void,
    /// `false` or `true`; distinct from `i1` and `u1`.
    Bool,
    /// -1 or 0.
    I1,
    /// A signed 8-bit integer.
    I8,
    /// A signed 16-bit integer.
    I16,
    /// A signed 32-bit integer.
    I32,
    /// A signed 64-bit integer.
    I64,
    /// A signed 128-bit integer.
    I128,
    /// 0 or 1.
    U1,
    /// An unsigned 8-bit integer.
    U8,
    /// An unsigned 16-bit integer.
    U16,
    /// An unsigned 32-bit integer.
    U32,
    /// An unsigned 64-bit integer.
    U64,
    /// An unsigned 128-bit integer.
    U128,
    /// IEEE binary16.
    F16,
    /// IEEE binary32.
    F32,
    /// IEEE binary64.
    F64,
    /// C: the x87's 80-bit format, in 16 bytes.
    F80,
    /// A data pointer.
    Ptr(Arc<Type>),
    /// A function pointer.
    FnPtr(Arc<FunctionSignature>),
    /// An element type and a length.
    Array(Arc<Type>, u64),
    /// Fields in order, laid out as in C, or packed.
    Struct(Arc<Fields>),
    /// Like a struct, but `extract` reads its fields.
    Tuple(Arc<Fields>),
}

/// What a function takes and returns, and how it is called.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FunctionSignature {
    /// The types of the fixed parameters.
    pub params: Vec<Type>,
    /// The result type.
    pub ret: Type,
    /// The calling convention.
    pub convention: CallingConvention,
    /// Whether more arguments may follow. Needs the C extension and `sysv64`.
    pub variadic: bool,
}

/// How a function is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename = "a convention")]
pub enum CallingConvention {
    /// The internal convention, which C cannot use.
    Whale,
    /// The System V AMD64 C convention.
    SysV64,
}

crate::spelled! { impl CallingConvention { Whale "whale", SysV64 "sysv64", } }

impl Type {
    /// All twelve integer types.
    pub const INTEGERS: [Type; 12] = {
        use Type::*;
        [I1, I8, I16, I32, I64, I128, U1, U8, U16, U32, U64, U128]
    };

    /// The float types that need no C extension.
    pub const FLOATS: [Type; 3] = [Type::F16, Type::F32, Type::F64];

    /// The integer type of that width, if there is one.
    pub fn int(bits: u32, signed: bool) -> Option<Type> {
        let position = [1, 8, 16, 32, 64, 128].iter().position(|&width| width == bits)?;
        const { &Self::INTEGERS }.get(position + if signed { 0 } else { 6 }).cloned()
    }

    /// The one of [`Self::FLOATS`] that has that width, if any.
    pub fn float(bits: u32) -> Option<Type> {
        Self::FLOATS.into_iter().find(|ty| ty.bits() == Some(bits))
    }

    /// `ptr<pointee>`
    pub fn ptr(pointee: Type) -> Type {
        Type::Ptr(Arc::new(pointee))
    }

    /// `fnptr<signature>`
    pub fn fn_ptr(signature: FunctionSignature) -> Type {
        Type::FnPtr(Arc::new(signature))
    }

    /// `array<element, len>`
    pub fn array(element: Type, len: u64) -> Type {
        Type::Array(Arc::new(element), len)
    }

    /// `struct{fields}`
    pub fn structure(fields: Vec<Type>) -> Type {
        Type::Struct(Arc::new(Fields::new(fields)))
    }

    /// C: `packed<align>{fields}`, a struct without padding between its fields.
    pub fn packed(fields: Vec<Type>, align: u32) -> Type {
        Type::Struct(Arc::new(Fields::packed(fields, align)))
    }

    /// `tuple<fields>`
    pub fn tuple(fields: Vec<Type>) -> Type {
        Type::Tuple(Arc::new(Fields::new(fields)))
    }

    /// The width of an integer or float; 1 for `bool`.
    pub fn bits(&self) -> Option<u32> {
        use Type::*;
        Some(match self {
            Bool | I1 | U1 => 1,
            I8 | U8 => 8,
            I16 | U16 | F16 => 16,
            I32 | U32 | F32 => 32,
            I64 | U64 | F64 => 64,
            F80 => 80,
            I128 | U128 => 128,
            _ => return None,
        })
    }

    /// Whether this is a signed integer type.
    pub fn is_signed(&self) -> bool {
        matches!(self, Type::I1 | Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::I128)
    }

    /// Whether this is an unsigned integer type; `bool` is none.
    pub fn is_unsigned(&self) -> bool {
        matches!(self, Type::U1 | Type::U8 | Type::U16 | Type::U32 | Type::U64 | Type::U128)
    }

    /// Whether this is an integer type; `bool` is none.
    pub fn is_integer(&self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    /// Whether this is a float type.
    pub fn is_float(&self) -> bool {
        matches!(self, Type::F16 | Type::F32 | Type::F64 | Type::F80)
    }

    /// Whether this is a data or function pointer, which carries authority.
    pub fn is_pointer(&self) -> bool {
        matches!(self, Type::Ptr(_) | Type::FnPtr(_))
    }

    /// Whether this is an array, struct or tuple.
    pub fn is_aggregate(&self) -> bool {
        matches!(self, Type::Array(..) | Type::Struct(_) | Type::Tuple(_))
    }

    /// What a data pointer points to.
    #[inline]
    pub fn pointee(&self) -> Option<&Type> {
        if let Type::Ptr(pointee) = self { Some(pointee) } else { None }
    }

    /// The signature of a function pointer.
    pub fn signature(&self) -> Option<&FunctionSignature> {
        if let Type::FnPtr(signature) = self { Some(signature) } else { None }
    }

    /// The fields of a struct or tuple.
    pub fn fields(&self) -> Option<&Fields> {
        if let Type::Struct(fields) | Type::Tuple(fields) = self { Some(fields) } else { None }
    }
}

impl FunctionSignature {
    /// The same signature without what a host checks at each call: where pointers lead, and what aggregates hold.
    #[doc(hidden)]
    pub fn erased(&self) -> Self {
        let erase = |ty: &Type| match ty.layout() {
            _ if ty.is_pointer() => Type::ptr(Type::Void),
            Some(layout) if ty.is_aggregate() => Type::array(Type::U8, layout.size),
            _ => ty.clone(),
        };
        FunctionSignature { params: self.params.iter().map(erase).collect(), ret: erase(&self.ret), ..*self }
    }
}

/// Spells the types without parts, for the printer and the reader.
macro_rules! simple_types {
    ($($variant:ident $word:literal,)*) => {
        impl Type {
            /// The types without parts, `void` first, and their words in the same order.
            pub(crate) const SIMPLE: (&[Type], &[&str]) = (&[$(Type::$variant),*], &[$($word),*]);

            fn word(&self) -> Option<&'static str> {
                match self {
                    $(Type::$variant => Some($word),)*
                    Type::Ptr(_) | Type::FnPtr(_) => None,
                    Type::Array(..) | Type::Struct(_) | Type::Tuple(_) => None,
                }
            }
        }
    };
}

simple_types! {
    Void "void", Bool "bool", I1 "i1", I8 "i8", I16 "i16", I32 "i32", I64 "i64", I128 "i128",
    U1 "u1", U8 "u8", U16 "u16", U32 "u32", U64 "u64", U128 "u128", F16 "f16", F32 "f32", F64 "f64",
    F80 "f80",
}

/// Items with a comma between each two.
pub(crate) struct Commas<I>(pub(crate) I);

impl<I: Iterator<Item: fmt::Display> + Clone> fmt::Display for Commas<I> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (position, item) in self.0.clone().enumerate() {
            if position > 0 {
                out.write_str(", ")?;
            }
            fmt::Display::fmt(&item, out)?;
        }
        Ok(())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Ptr(pointee) => write!(out, "ptr<{pointee}>"),
            Type::FnPtr(signature) => write!(out, "fnptr<{signature}>"),
            Type::Array(element, len) => write!(out, "array<{element}, {len}>"),
            Type::Struct(fields) if let Some(align) = fields.packing() => {
                write!(out, "packed<{align}>{{{}}}", Commas(fields.types().iter()))
            }
            Type::Struct(fields) => write!(out, "struct{{{}}}", Commas(fields.types().iter())),
            Type::Tuple(fields) => write!(out, "tuple<{}>", Commas(fields.types().iter())),
            simple => out.write_str(simple.word().unwrap_or_default()),
        }
    }
}

impl fmt::Display for FunctionSignature {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ({}", self.convention, Commas(self.params.iter()))?;
        if self.variadic {
            out.write_str(if self.params.is_empty() { "..." } else { ", ..." })?;
        }
        write!(out, ") -> {}", self.ret)
    }
}

impl fmt::Display for CallingConvention {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.word())
    }
}
