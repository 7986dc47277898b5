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
