//! The Rust types that stand for the IR's numbers.

use std::fmt;

use bytemuck::{Pod, Zeroable};

use ir::Type;
use rustc_apfloat::ieee::{Double, Half, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

use super::{Data, Sealed, Single};

/// A Rust type that stands for one of the IR's integer, float or `bool` types.
pub trait Scalar: Sealed + Data + Single + Copy + Send + Sync + 'static {
    /// The type in the IR.
    const TYPE: Type;

    /// The bit pattern, zero-extended.
    fn to_pattern(self) -> u128;

    /// The value that the low bits spell.
    fn from_pattern(bits: u128) -> Self;
}

/// An `f16`, held as its bits.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct F16(u16);

// SAFETY: it is a `u16`.
unsafe impl Zeroable for F16 {}
// SAFETY: as above.
unsafe impl Pod for F16 {}

impl F16 {
    /// The number with these bits.
    pub const fn from_bits(bits: u16) -> Self {
        F16(bits)
    }

    /// Its bits.
    pub const fn to_bits(self) -> u16 {
        self.0
    }

    /// The nearest `f16`.
    pub fn from_f64(value: f64) -> Self {
        let rounded: Half = Double::from_bits(value.to_bits().into()).convert(&mut false).value;
        F16(rounded.to_bits() as u16)
    }

    /// The same number as an `f64`.
    pub fn to_f64(self) -> f64 {
        let exact: Double = Half::from_bits(self.0.into()).convert(&mut false).value;
        f64::from_bits(exact.to_bits() as u64)
    }
}

impl fmt::Debug for F16 {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "F16({:#06x} = {:?})", self.0, self.to_f64())
    }
}

/// An `f80`, held as its bits.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct F80(u128);

impl F80 {
    /// The number that the low 80 bits spell.
    pub const fn from_bits(bits: u128) -> Self {
        F80(bits & ((1 << 80) - 1))
    }

    /// Its bits.
    pub const fn to_bits(self) -> u128 {
        self.0
    }

    /// The same number as an `f80`.
    pub fn from_f64(value: f64) -> Self {
        let exact: X87DoubleExtended = Double::from_bits(value.to_bits().into()).convert(&mut false).value;
        F80(exact.to_bits())
    }

    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        let rounded: Double = X87DoubleExtended::from_bits(self.0).convert(&mut false).value;
        f64::from_bits(rounded.to_bits() as u64)
    }
}

impl fmt::Debug for F80 {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "F80({:#022x} = {:?})", self.0, self.to_f64())
    }
}

/// An `i1`: -1 if its bit is set, else 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct I1(pub bool);

/// A `u1`: 1 if its bit is set, else 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct U1(pub bool);

macro_rules! scalars {
    ($($rust:ty: $ty:ident, $to:expr, $from:expr;)*) => {$(
        impl Sealed for $rust {}

        impl Scalar for $rust {
            const TYPE: Type = Type::$ty;

            #[inline]
            fn to_pattern(self) -> u128 {
                u128::from($to(self))
            }

            #[inline]
            fn from_pattern(bits: u128) -> Self {
                $from(bits)
            }
        }
    )*};
}

scalars! {
    bool: Bool, u8::from, |bits| bits & 1 != 0;
    I1: I1, |I1(bit)| bit, |bits| I1(bits & 1 != 0);
    U1: U1, |U1(bit)| bit, |bits| U1(bits & 1 != 0);
    i8: I8, i8::cast_unsigned, |bits| bits as i8;
    i16: I16, i16::cast_unsigned, |bits| bits as i16;
    i32: I32, i32::cast_unsigned, |bits| bits as i32;
    i64: I64, i64::cast_unsigned, |bits| bits as i64;
    i128: I128, i128::cast_unsigned, u128::cast_signed;
    u8: U8, u8::from, |bits| bits as u8;
    u16: U16, u16::from, |bits| bits as u16;
    u32: U32, u32::from, |bits| bits as u32;
    u64: U64, u64::from, |bits| bits as u64;
    u128: U128, u128::from, u128::from;
    F16: F16, F16::to_bits, |bits| F16(bits as u16);
    f32: F32, f32::to_bits, |bits| f32::from_bits(bits as u32);
    f64: F64, f64::to_bits, |bits| f64::from_bits(bits as u64);
    F80: F80, F80::to_bits, F80::from_bits;
}
