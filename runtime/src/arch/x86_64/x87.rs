//! `f80` arithmetic, on the x87. It rounds as the thread's control word says.

use core::arch::asm;

/// An `f80` in two registers, or in memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Extended {
    pub significand: u64,
    /// The sign and the exponent, in the low 16 bits.
    pub top: u64,
}

const SIGN: u64 = 0x8000;
const BIAS: u64 = 0x3fff;
/// The exponent of infinities and NaNs.
const SPECIAL: u64 = 0x7fff;
const INTEGER_BIT: u64 = 1 << 63;
const NAN: Extended = Extended { significand: 0b11 << 62, top: SPECIAL };

/// Runs instructions that leave the x87's stack as empty as they find it.
macro_rules! x87 {
    ($($code:literal),*; $($operands:tt)*) => {
        // SAFETY: each use reads and writes only the locals whose addresses it is given, within their sizes.
        unsafe {
            asm!(
                $($code,)* $($operands)*,
                out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                options(nostack),
            )
        }
    };
}

/// Defines operations that find their operands in `st(0)` and `st(1)`, and leave the result in the first.
macro_rules! operations {
    ($($name:ident $code:literal,)*) => {$(
        pub extern "C" fn $name(mut a: Extended, b: Extended) -> Extended {
            x87!(
                "fld tbyte ptr [{b}]", "fld tbyte ptr [{a}]", $code, "fstp tbyte ptr [{a}]", "fstp st(0)";
                a = in(reg) &raw mut a, b = in(reg) &raw const b, out("ax") _
            );
            a.canonical()
        }
    )*};
}

operations! {
    add "fadd st, st(1)",
    subtract "fsub st, st(1)",
    multiply "fmul st, st(1)",
    divide "fdiv st, st(1)",
    remainder "2: fprem; fnstsw ax; test ax, 0x400; jnz 2b",
}

impl Extended {
    /// For what the x87 has computed, which has no invalid encoding.
    fn canonical(self) -> Self {
        if self.top & SPECIAL == SPECIAL && self.significand != INTEGER_BIT { NAN } else { self }
    }

    /// `magnitude` times two to the power of `scale`, exactly.
    fn scaled(magnitude: u64, scale: u64, is_negative: bool) -> Self {
        let Some(log) = magnitude.checked_ilog2() else { return Extended { significand: 0, top: 0 } };
        let sign = if is_negative { SIGN } else { 0 };
        Extended { significand: magnitude << (63 - log), top: sign | (BIAS + u64::from(log) + scale) }
    }

    /// The magnitude without its fraction, if that is a number of at most 128 bits.
    fn whole(self) -> Option<u128> {
        let exponent = self.top & SPECIAL;
        if exponent != 0 && self.significand & INTEGER_BIT == 0 {
            return None;
        }
        let Some(log) = exponent.checked_sub(BIAS) else { return Some(0) };
        Some(u128::from(self.significand) << 64 >> 127u64.checked_sub(log)?)
    }
}

/// How two floats compare, as one bit.
pub mod relation {
    /// The first is less.
    pub const LESS: u64 = 1;
    /// They are equal.
    pub const EQUAL: u64 = 2;
    /// The first is greater.
    pub const GREATER: u64 = 4;
    /// One is a NaN.
    pub const UNORDERED: u64 = 8;
}

pub extern "C" fn compare(a: Extended, b: Extended) -> u64 {
    let (is_less, is_equal): (u8, u8);
    x87!(
        "fld tbyte ptr [{b}]", "fld tbyte ptr [{a}]", "fucomip st, st(1)", "fstp st(0)", "setc {less}", "setz {equal}";
        a = in(reg) &raw const a, b = in(reg) &raw const b, less = out(reg_byte) is_less, equal = out(reg_byte) is_equal
    );
    match (is_less, is_equal) {
        (0, 0) => relation::GREATER,
        (0, _) => relation::EQUAL,
        (_, 0) => relation::LESS,
        _ => relation::UNORDERED,
    }
}

pub extern "C" fn from_f64(bits: u64) -> Extended {
    let mut result = NAN;
    x87!("fld qword ptr [{}]", "fstp tbyte ptr [{}]"; in(reg) &raw const bits, in(reg) &raw mut result);
    result.canonical()
}

pub extern "C" fn to_f64(value: Extended) -> u64 {
    let mut bits = 0u64;
    x87!("fld tbyte ptr [{}]", "fstp qword ptr [{}]"; in(reg) &raw const value, in(reg) &raw mut bits);
    if f64::from_bits(bits).is_nan() { 0x7ff8 << 48 } else { bits }
}

pub extern "C" fn to_f32(value: Extended) -> u64 {
    let mut bits = 0u32;
    x87!("fld tbyte ptr [{}]", "fstp dword ptr [{}]"; in(reg) &raw const value, in(reg) &raw mut bits);
    if f32::from_bits(bits).is_nan() { 0x7fc0_0000 } else { bits.into() }
}

/// Each word converts exactly, so only their sum rounds.
pub extern "C" fn from_wide(low: u64, high: u64, signed: u64) -> Extended {
    let is_negative = signed != 0 && (high as i64) < 0;
    let high = Extended::scaled(if is_negative { high.wrapping_neg() } else { high }, 64, is_negative);
    add(high, Extended::scaled(low, 0, false))
}

/// Whether the whole part lies in the range of an integer type, given the bits of its greatest value.
pub extern "C" fn fits(value: Extended, room: u64, signed: u64) -> u64 {
    let greatest = u128::MAX.unbounded_shr(128u64.wrapping_sub(room) as u32);
    let most = match (value.top & SIGN, signed) {
        (0, _) => greatest,
        (_, 0) => 0,
        _ => greatest.wrapping_add(1),
    };
    value.whole().is_some_and(|whole| whole <= most).into()
}

/// The value is in range of the signed or of the unsigned type.
pub extern "C" fn to_wide(value: Extended) -> crate::arithmetic::Wide {
    let whole = value.whole().unwrap_or(0);
    crate::arithmetic::Wide::new(if value.top & SIGN == 0 { whole } else { whole.wrapping_neg() })
}

/// See [`crate::Routine::ReturnF80`].
#[unsafe(naked)]
pub unsafe extern "C" fn push_result() {
    core::arch::naked_asm!(
        ".cfi_startproc",
        "mov [rsp - 16], rdi",
        "mov [rsp - 8], rsi",
        "fld tbyte ptr [rsp - 16]",
        "ret",
        ".cfi_endproc"
    )
}
