//! Constants, and the trees from which `global` and `const_decl` compute them.

use std::fmt;

use crate::{GlobalId, Type, ValueId};

/// A `bool`, integer or float, as its type and bit pattern.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    ty: Type,
    bits: u128,
}

impl Constant {
    /// Keeps the low bits that the type holds. `None` if the type has no literals.
    pub fn from_bits(ty: Type, bits: u128) -> Option<Self> {
        let bits = bits & (u128::MAX >> (128 - ty.bits()?));
        Some(Constant { ty, bits })
    }

    /// Like [`Self::from_bits`], but `None` if a bit would be lost.
    pub(crate) fn from_exact_bits(ty: &Type, bits: u128) -> Option<Self> {
        Self::from_bits(ty.clone(), bits).filter(|constant| constant.bits == bits)
    }

    /// Reads a literal as text IR spells it: `true`, `-5`, `0x3f800000`. Nothing wraps.
    pub fn parse(ty: Type, text: &str) -> Result<Self, LiteralError> {
        let Some(width) = ty.bits() else { return Err(LiteralError::NoLiterals(ty)) };
        let bits = match (&ty, text) {
            (Type::Bool, "false") => 0,
            (Type::Bool, "true") => 1,
            (Type::Bool, _) => return Err(LiteralError::NotBool),
            _ if ty.is_float() => parse_float_bits(text, width)?,
            _ => parse_integer_bits(text, &ty, width)?,
        };
        Ok(Constant { ty, bits })
    }

    /// The value of an integer that can name a field.
    pub(crate) fn as_field_index(&self) -> Option<u32> {
        let negative = self.ty.is_signed() && self.signed_bits() < 0;
        u32::try_from(self.bits).ok().filter(|_| self.ty.is_integer() && !negative)
    }

    /// The type.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// The bit pattern, zero-extended.
    pub fn bits(&self) -> u128 {
        self.bits
    }

    /// The bit pattern, sign-extended.
    pub fn signed_bits(&self) -> i128 {
        let unused = 128 - self.ty.bits().unwrap_or(128);
        ((self.bits << unused) as i128) >> unused
    }
}

/// Why a text is no literal of a type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum LiteralError {
    #[error("type {0} has no literals")]
    NoLiterals(Type),
    #[error("a bool literal is `true` or `false`")]
    NotBool,
    #[error("an integer literal is decimal digits, with a leading `-` only if its type is signed")]
    NotInteger,
    #[error("this float literal must be `0x` and exactly {0} hex digits")]
    NotFloat(u32),
    #[error("integer literal is out of range for {0}")]
    OutOfRange(Type),
}

fn parse_float_bits(text: &str, width: u32) -> Result<u128, LiteralError> {
    let count = width / 4;
    text.strip_prefix("0x")
        .filter(|digits| digits.len() == count as usize && digits.bytes().all(|b| b.is_ascii_hexdigit()))
        .and_then(|digits| u128::from_str_radix(digits, 16).ok())
        .ok_or(LiteralError::NotFloat(count))
}

fn parse_integer_bits(text: &str, ty: &Type, width: u32) -> Result<u128, LiteralError> {
    let negated = text.strip_prefix('-').filter(|_| ty.is_signed());
    let digits = negated.unwrap_or(text);
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(LiteralError::NotInteger);
    }
    let mask = u128::MAX >> (128 - width);
    let greatest = if ty.is_signed() { (mask >> 1) + u128::from(negated.is_some()) } else { mask };
    match digits.parse::<u128>() {
        Ok(magnitude) if magnitude <= greatest && negated.is_some() => Ok(magnitude.wrapping_neg() & mask),
        Ok(magnitude) if magnitude <= greatest => Ok(magnitude),
        _ => Err(LiteralError::OutOfRange(ty.clone())),
    }
}

macro_rules! constant_from {
    ($($rust:ident $ty:ident $bits:expr,)*) => {$(
        impl From<$rust> for Constant {
            fn from(value: $rust) -> Self {
                Constant { ty: Type::$ty, bits: u128::from($bits(value)) }
            }
        }
    )*};
}

constant_from! {
    bool Bool u8::from,
    i8 I8 i8::cast_unsigned, i16 I16 i16::cast_unsigned, i32 I32 i32::cast_unsigned,
    i64 I64 i64::cast_unsigned, i128 I128 i128::cast_unsigned,
    u8 U8 u8::from, u16 U16 u16::from, u32 U32 u32::from, u64 U64 u64::from, u128 U128 u128::from,
    f32 F32 f32::to_bits, f64 F64 f64::to_bits,
}

/// Prints the literal without its type: `true`, `-5`, `0x3f800000`.
impl fmt::Display for Constant {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (&self.ty, self.ty.bits().unwrap_or(0) as usize) {
            (Type::Bool, _) => write!(out, "{}", self.bits != 0),
            (ty, width) if ty.is_float() => write!(out, "0x{:01$x}", self.bits, width / 4),
            (ty, _) if ty.is_signed() => write!(out, "{}", self.signed_bits()),
            _ => write!(out, "{}", self.bits),
        }
    }
}

/// A constant expression in postfix order, so that a long one needs no recursion.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConstTree {
    /// Each operator follows its operands.
    pub nodes: Vec<ConstNode>,
}

impl From<Constant> for ConstTree {
    fn from(literal: Constant) -> Self {
        ConstTree { nodes: vec![ConstNode::Literal(literal)] }
    }
}

/// A leaf or operator of a [`ConstTree`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConstNode {
    /// A literal.
    Literal(Constant),
    /// The value of a `global`.
    Global(GlobalId),
    /// The result of a `const` or `const_decl`.
    Value(ValueId),
    /// An operator on the one or two results before it.
    Op(ConstOp),
}

crate::spelled! {
    /// An operator of constant expressions.
    ConstOp {
        Add "add", Sub "sub", Mul "mul", Eq "eq", Ne "ne", Lt "lt", Le "le", Gt "gt", Ge "ge",
        BitAnd "bit_and", BitOr "bit_or", BitXor "bit_xor", Div "div", Rem "rem",
        ShiftLeft "shift_left", ShiftRight "shift_right", LogicalAnd "logical_and", LogicalOr "logical_or",
        BitNot "bit_not", Neg "neg",
    }
}

impl ConstOp {
    /// Whether it takes one operand and not two.
    pub fn is_unary(self) -> bool {
        matches!(self, ConstOp::BitNot | ConstOp::Neg)
    }
}
