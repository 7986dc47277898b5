//! Machine scalars and their arithmetic, shared by constant expressions, TACKY and lowering.

use std::cmp::Ordering;
use std::{fmt, ops};

use rustc_apfloat::ieee::{Double, Single, X87DoubleExtended as Extended};
use rustc_apfloat::{Float, FloatConvert, Status};

/// The type of a value that is not a struct, union or array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Scalar {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    I128,
    U128,
    F32,
    F64,
    F80,
    DataPointer,
    FunctionPointer,
}

impl Scalar {
    pub(crate) const ALL: [Scalar; 15] = {
        use Scalar::*;
        [I8, U8, I16, U16, I32, U32, I64, U64, I128, U128, F32, F64, F80, DataPointer, FunctionPointer]
    };

    /// The narrowest unsigned integer that has at least `size` bytes, or else the widest.
    pub(crate) fn unsigned(size: u64) -> Scalar {
        match size {
            ..=1 => Scalar::U8,
            2 => Scalar::U16,
            3..=4 => Scalar::U32,
            5..=8 => Scalar::U64,
            9.. => Scalar::U128,
        }
    }

    /// The size in bytes, which is also the alignment.
    pub fn size(self) -> u32 {
        use Scalar::*;
        match self {
            I8 | U8 => 1,
            I16 | U16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | F64 | DataPointer | FunctionPointer => 8,
            I128 | U128 | F80 => 16,
        }
    }

    /// The bits that hold its value.
    pub(crate) fn width(self) -> u32 {
        if self == Scalar::F80 { 80 } else { 8 * self.size() }
    }

    /// Whether it is a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 | Scalar::I128)
    }

    /// Whether it is `float`, `double` or `long double`.
    pub fn is_float(self) -> bool {
        matches!(self, Scalar::F32 | Scalar::F64 | Scalar::F80)
    }

    /// Whether it points to data or to a function.
    pub fn is_pointer(self) -> bool {
        matches!(self, Scalar::DataPointer | Scalar::FunctionPointer)
    }
}

/// An operator on one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOperator {
    /// `~`
    Complement,
    /// `-`
    Negate,
    /// `!`, which gives an `int`.
    Not,
}

/// An operator on two operands of one type, which decides signedness. Comparisons give an `int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum BinaryOperator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Mod,
    BitwiseAnd,
    BitwiseOr,
    BitwiseXor,
    ShiftLeft,
    ShiftRight,
    Equal,
    NotEqual,
    LessThan,
    LessOrEqual,
    GreaterThan,
    GreaterOrEqual,
}

impl BinaryOperator {
    /// Whether it is one of the six comparisons.
    pub fn is_comparison(self) -> bool {
        self.holds_for(None).is_some()
    }

    /// The result of a comparison whose operands are in that order, or unordered.
    pub(crate) fn holds_for(self, order: Option<Ordering>) -> Option<bool> {
        Some(match self {
            Self::Equal => order.is_some_and(Ordering::is_eq),
            Self::NotEqual => order.is_none_or(Ordering::is_ne),
            Self::LessThan => order.is_some_and(Ordering::is_lt),
            Self::LessOrEqual => order.is_some_and(Ordering::is_le),
            Self::GreaterThan => order.is_some_and(Ordering::is_gt),
            Self::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
            _ => return None,
        })
    }
}

/// A scalar whose bits are known. A constant pointer is null, or an integer that was cast.
///
/// Its arithmetic is that of the IR, and gives `None` where the IR would trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constant {
    ty: Scalar,
    /// Low half first; a `u128` would raise the alignment of every node that holds a constant.
    halves: [u64; 2],
}

impl Constant {
    /// Keeps the low bits that the type holds.
    pub(crate) fn new(ty: Scalar, bits: u128) -> Self {
        let bits = bits & (u128::MAX >> (128 - ty.width()));
        Constant { ty, halves: [bits as u64, (bits >> 64) as u64] }
    }

    pub(crate) fn truth(holds: bool) -> Self {
        Constant::new(Scalar::I32, holds.into())
    }

    /// Rounds to a float type. A NaN becomes the canonical one.
    pub(crate) fn from_float(ty: Scalar, value: f64) -> Self {
        let bits = match ty {
            Scalar::F80 => {
                return Constant::from_extended(ty, Constant::from_float(Scalar::F64, value).extended());
            }
            Scalar::F32 if value.is_nan() => 0x7fc0_0000,
            Scalar::F32 => (value as f32).to_bits().into(),
            _ if value.is_nan() => 0x7ff8 << 48,
            _ => value.to_bits(),
        };
        Constant::new(ty, bits.into())
    }

    /// As [`Self::from_float`].
    fn from_extended(ty: Scalar, value: Extended) -> Self {
        fn round<F: Float>(value: Extended) -> u128
        where
            Extended: FloatConvert<F>,
        {
            if value.is_nan() { F::NAN } else { value.convert(&mut false).value }.to_bits()
        }
        let bits = match ty {
            Scalar::F32 => round::<Single>(value),
            Scalar::F64 => round::<Double>(value),
            _ => round::<Extended>(value),
        };
        Constant::new(ty, bits)
    }

    /// The type.
    pub fn ty(self) -> Scalar {
        self.ty
    }

    /// The bit pattern, zero-extended.
    pub fn bits(self) -> u128 {
        u128::from(self.halves[0]) | u128::from(self.halves[1]) << 64
    }

    /// An integer, extended as its signedness says.
    pub(crate) fn integer(self) -> i128 {
        let unused = if self.ty.is_signed() { 128 - 8 * self.ty.size() } else { 0 };
        ((self.bits() << unused) as i128) >> unused
    }

    /// A `float` or `double`.
    fn float(self) -> f64 {
        match self.ty {
            Scalar::F32 => f32::from_bits(self.halves[0] as u32).into(),
            _ => f64::from_bits(self.halves[0]),
        }
    }

    /// Any number. Only an integer of more than 64 bits is rounded.
    fn extended(self) -> Extended {
        match self.ty {
            Scalar::F80 => Extended::from_bits(self.bits()),
            ty if ty.is_float() => Double::from_bits(self.float().to_bits().into()).convert(&mut false).value,
            ty if ty.is_signed() => Extended::from_i128(self.integer()).value,
            _ => Extended::from_u128(self.bits()).value,
        }
    }

    pub(crate) fn is_zero(self) -> bool {
        let sign = if self.ty.is_float() { 1 << (self.ty.width() - 1) } else { 0 };
        self.bits() & !sign == 0
    }

    pub(crate) fn convert(self, to: Scalar) -> Option<Constant> {
        Some(match (self.ty.is_float(), to.is_float()) {
            _ if self.ty == to => self,
            (false, false) => Constant::new(to, self.integer() as u128),
            (_, true) if [self.ty, to].contains(&Scalar::F80) => Constant::from_extended(to, self.extended()),
            (true, false) if self.ty == Scalar::F80 => {
                let (value, width) = (self.extended(), to.width() as usize);
                let whole = if to.is_signed() {
                    value.to_i128(width).map(|it| it as u128)
                } else {
                    value.to_u128(width)
                };
                (!whole.status.contains(Status::INVALID_OP)).then(|| Constant::new(to, whole.value))?
            }
            (true, true) => Constant::from_float(to, self.float()),
            (false, true) => Constant::from_float(
                to,
                match (self.ty.is_signed(), to) {
                    (true, Scalar::F32) => (self.integer() as f32).into(),
                    (false, Scalar::F32) => (self.bits() as f32).into(),
                    (true, _) => self.integer() as f64,
                    (false, _) => self.bits() as f64,
                },
            ),
            (true, false) => {
                let whole = self.float().trunc();
                let end = 2f64.powi(8 * to.size() as i32 - i32::from(to.is_signed()));
                if !(if to.is_signed() { -end } else { 0.0 }..end).contains(&whole) {
                    return None;
                }
                Constant::new(to, if to.is_signed() { whole as i128 as u128 } else { whole as u128 })
            }
        })
    }

    /// As [`Self::convert`]. With `fenv_access`, what would round is left to the running program.
    pub(crate) fn convert_in(self, to: Scalar, fenv_access: bool) -> Option<Constant> {
        let is_exact = |converted: &Constant| converted.convert(self.ty) == Some(self);
        self.convert(to).filter(|converted| !fenv_access || !to.is_float() || is_exact(converted))
    }

    /// As [`Self::binary`]. With `fenv_access`, float arithmetic is left to the running program.
    pub(crate) fn binary_in(
        self,
        operator: BinaryOperator,
        other: Constant,
        fenv_access: bool,
    ) -> Option<Constant> {
        self.binary(operator, other).filter(|result| !fenv_access || !result.ty.is_float())
    }

    pub(crate) fn unary(self, operator: UnaryOperator) -> Constant {
        let bits = match operator {
            UnaryOperator::Not => return Constant::truth(self.is_zero()),
            UnaryOperator::Complement => !self.bits(),
            UnaryOperator::Negate if self.ty.is_float() => self.bits() ^ 1 << (self.ty.width() - 1),
            UnaryOperator::Negate => self.bits().wrapping_neg(),
        };
        Constant::new(self.ty, bits)
    }

    pub(crate) fn order(self, other: Constant) -> Option<Ordering> {
        match self.ty {
            Scalar::F80 => self.extended().partial_cmp(&other.extended()),
            ty if ty.is_float() => self.float().partial_cmp(&other.float()),
            ty if ty.is_signed() => Some(self.integer().cmp(&other.integer())),
            _ => Some(self.bits().cmp(&other.bits())),
        }
    }

    pub(crate) fn binary(self, operator: BinaryOperator, other: Constant) -> Option<Constant> {
        use BinaryOperator::*;
        if let Some(holds) = operator.holds_for(self.order(other)) {
            return Some(Constant::truth(holds));
        }
        if self.ty == Scalar::F80 {
            let result = float_arithmetic(operator, self.extended(), other.extended())?;
            return Some(Constant::from_extended(self.ty, result.value));
        } else if self.ty.is_float() {
            // A `double` is wide enough that rounding its result again gives the `float` result.
            let result = float_arithmetic(operator, self.float(), other.float())?;
            return Some(Constant::from_float(self.ty, result));
        }
        let (left, right, is_signed) = (self.bits(), other.bits(), self.ty.is_signed());
        let count = right as u32 % (8 * self.ty.size());
        let bits = match operator {
            Add => left.wrapping_add(right),
            Subtract => left.wrapping_sub(right),
            Multiply => left.wrapping_mul(right),
            Divide | Mod if right == 0 => return None,
            Divide if is_signed => self.integer().wrapping_div(other.integer()) as u128,
            Divide => left / right,
            Mod if is_signed => self.integer().wrapping_rem(other.integer()) as u128,
            Mod => left % right,
            BitwiseAnd => left & right,
            BitwiseOr => left | right,
            BitwiseXor => left ^ right,
            ShiftLeft => left << count,
            ShiftRight if is_signed => (self.integer() >> count) as u128,
            ShiftRight => left >> count,
            _ => return None,
        };
        Some(Constant::new(self.ty, bits))
    }
}

/// Prints the value as a C constant would be written, with a suffix where C has one.
impl fmt::Display for Constant {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.ty {
            Scalar::F32 => write!(out, "{:?}f", self.float() as f32),
            Scalar::F64 => write!(out, "{:?}", self.float()),
            Scalar::F80 => write!(out, "{}L", self.extended()),
            Scalar::U32 => write!(out, "{}u", self.bits()),
            Scalar::I64 => write!(out, "{}l", self.integer()),
            Scalar::U64 => write!(out, "{}ul", self.bits()),
            ty if ty.is_signed() => write!(out, "{}", self.integer()),
            _ => write!(out, "{}", self.bits()),
        }
    }
}

/// `None` for an operator that floats lack.
fn float_arithmetic<T, R>(operator: BinaryOperator, left: T, right: T) -> Option<R>
where
    T: ops::Add<Output = R> + ops::Sub<Output = R> + ops::Mul<Output = R> + ops::Div<Output = R>,
{
    Some(match operator {
        BinaryOperator::Add => left + right,
        BinaryOperator::Subtract => left - right,
        BinaryOperator::Multiply => left * right,
        BinaryOperator::Divide => left / right,
        _ => return None,
    })
}
