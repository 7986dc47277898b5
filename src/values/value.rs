//! Values whose type is known only when the host runs.

use std::fmt;

use ir::{Constant, Type};
use runtime::{Printed, PrintedKind};
use rustc_apfloat::Float;
use rustc_apfloat::ieee::{Half, X87DoubleExtended};

use super::{F16, F80, I1, Pointer, Scalar, U1};
use crate::Error;
use crate::input::Quoted;

macro_rules! values {
    ($($variant:ident $rust:ty,)*) => {
        /// An argument or result of an untyped call. It prints as the command line shows results, such as
        /// `i32 42`, and floats are equal if their bits are.
        #[derive(Clone, Debug)]
        pub enum Value {
            /// The result of a function that gives none.
            Void,
            $(#[doc = concat!("A value of type [`Type::", stringify!($variant), "`].")] $variant($rust),)*
            /// A data or function pointer.
            Pointer(Pointer),
        }

        impl Value {
            /// The number or `bool` of that type that the low bits spell; [`Value::Void`] for other types.
            pub fn from_pattern(ty: &Type, bits: u128) -> Self {
                match ty {
                    $(Type::$variant => Value::$variant(Scalar::from_pattern(bits)),)*
                    _ => Value::Void,
                }
            }

            /// The type and bits of a number or `bool`; `void` for anything else.
            pub(crate) fn number(&self) -> (&'static Type, u128) {
                match self {
                    $(Value::$variant(value) => (&Type::$variant, value.to_pattern()),)*
                    Value::Void | Value::Pointer(_) => (&Type::Void, 0),
                }
            }
        }
    };
}

values! {
    Bool bool, I1 I1, I8 i8, I16 i16, I32 i32, I64 i64, I128 i128,
    U1 U1, U8 u8, U16 u16, U32 u32, U64 u64, U128 u128, F16 F16, F32 f32, F64 f64, F80 F80,
}

impl Value {
    /// The type and bits of a number or `bool`.
    pub fn constant(&self) -> Option<Constant> {
        let (ty, bits) = self.number();
        Constant::from_bits(ty.clone(), bits)
    }

    /// Reads a value of a type from an IR literal (`true`, `-5`, `0x3fc00000`) or a decimal float (`1.5`).
    pub fn parse(ty: &Type, text: &str) -> Result<Self, Error> {
        let refusal =
            |cause: &dyn fmt::Display| Error::Mismatch(format!("{} is no {ty}: {cause}", Quoted(text)));
        if ty.is_float() && !text.starts_with("0x") {
            return parse_decimal(ty, text)
                .ok_or_else(|| refusal(&"expected a decimal number, or `0x` and its bits"));
        }
        Constant::parse(ty.clone(), text).map(Value::from).map_err(|cause| refusal(&cause))
    }
}

/// Rounds once, at the type's own width.
fn parse_decimal(ty: &Type, text: &str) -> Option<Value> {
    let wide: f64 = text.parse().ok()?;
    Some(match ty {
        Type::F16 if wide.is_normal() => Value::from_pattern(ty, text.parse::<Half>().ok()?.to_bits()),
        Type::F16 => Value::F16(F16::from_f64(wide)),
        Type::F32 => Value::F32(text.parse().ok()?),
        Type::F80 if text.contains(|it: char| it.is_ascii_digit()) => {
            Value::from_pattern(ty, text.parse::<X87DoubleExtended>().ok()?.to_bits())
        }
        Type::F80 => Value::F80(F80::from_f64(wide)),
        _ => Value::F64(wide),
    })
}

impl<T: Scalar> From<T> for Value {
    fn from(value: T) -> Self {
        Value::from_pattern(&T::TYPE, value.to_pattern())
    }
}

impl From<Constant> for Value {
    fn from(constant: Constant) -> Self {
        Value::from_pattern(constant.ty(), constant.bits())
    }
}

impl From<Pointer> for Value {
    fn from(pointer: Pointer) -> Self {
        Value::Pointer(pointer)
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Value::Pointer(left), Value::Pointer(right)) => left == right,
            (Value::Pointer(_), _) | (_, Value::Pointer(_)) => false,
            _ => self.number() == other.number(),
        }
    }
}

impl Eq for Value {}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if let Value::Pointer(pointer) = self {
            return write!(out, "ptr {:#x}", pointer.address());
        }
        let (ty, bits) = self.number();
        let kind = match ty {
            Type::Void => PrintedKind::Void,
            Type::Bool => PrintedKind::Bool,
            _ if ty.is_float() => PrintedKind::Float,
            _ if ty.is_signed() => PrintedKind::Signed,
            _ => PrintedKind::Unsigned,
        };
        Printed { kind, width: ty.bits().unwrap_or(0), bits }.fmt(out)
    }
}
