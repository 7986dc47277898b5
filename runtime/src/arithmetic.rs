//! Arithmetic that Cranelift lacks. A 128-bit operand arrives as its low and high word.

/// A 128-bit integer in two registers.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Wide(u64, u64);

impl Wide {
    pub fn new(bits: u128) -> Self {
        Wide(bits as u64, (bits >> 64) as u64)
    }

    fn unsigned(self) -> u128 {
        u128::from(self.1) << 64 | u128::from(self.0)
    }

    fn signed(self) -> i128 {
        self.unsigned() as i128
    }
}

// Generated code has trapped on a zero divisor before it gets here.

pub extern "C" fn udiv(a: Wide, b: Wide) -> Wide {
    Wide::new(a.unsigned().checked_div(b.unsigned()).unwrap_or(0))
}

pub extern "C" fn urem(a: Wide, b: Wide) -> Wide {
    Wide::new(a.unsigned().checked_rem(b.unsigned()).unwrap_or(0))
}

pub extern "C" fn sdiv(a: Wide, b: Wide) -> Wide {
    Wide::new(a.signed().checked_div(b.signed()).unwrap_or(i128::MIN) as u128)
}

pub extern "C" fn srem(a: Wide, b: Wide) -> Wide {
    Wide::new(a.signed().checked_rem(b.signed()).unwrap_or(0) as u128)
}

pub extern "C" fn umul_overflows(a: Wide, b: Wide) -> u64 {
    a.unsigned().overflowing_mul(b.unsigned()).1.into()
}

pub extern "C" fn smul_overflows(a: Wide, b: Wide) -> u64 {
    a.signed().overflowing_mul(b.signed()).1.into()
}

// Floats travel as their bits, so that every routine has integer operands.

/// An `i64` and a power of two whose product rounds to a float as the value does, in every rounding mode.
fn rounded_to_odd(value: Wide, signed: u64) -> (i64, u32) {
    let is_negative = signed != 0 && value.signed() < 0;
    let magnitude = if is_negative { value.signed().unsigned_abs() } else { value.unsigned() };
    let shift = 65u32.saturating_sub(magnitude.leading_zeros());
    let kept = (magnitude >> shift) as i64 | i64::from(magnitude.trailing_zeros() < shift);
    (if is_negative { -kept } else { kept }, shift)
}

pub extern "C" fn wide_to_f32(value: Wide, signed: u64) -> u64 {
    let (kept, shift) = rounded_to_odd(value, signed);
    (kept as f32 * f32::from_bits((127 + shift) << 23)).to_bits().into()
}

pub extern "C" fn wide_to_f64(value: Wide, signed: u64) -> u64 {
    let (kept, shift) = rounded_to_odd(value, signed);
    (kept as f64 * f64::from_bits(u64::from(1023 + shift) << 52)).to_bits()
}

/// The value is in range of the signed or of the unsigned type.
pub extern "C" fn f64_to_wide(bits: u64) -> Wide {
    let value = f64::from_bits(bits);
    Wide::new(if value < 0.0 { value as i128 as u128 } else { value as u128 })
}

const HALF_INFINITY: u64 = 0x7c00;
const HALF_NAN: u64 = 0x7e00;
/// The distance between subnormal halves.
const HALF_STEP: f64 = 1.0 / (1 << 24) as f64;
/// How many more fraction bits an `f64` has, and by how much its exponent's bias is larger.
const EXTRA_BITS: u32 = 42;
const EXTRA_BIAS: u64 = (1023 - 15) << 10;

/// Exact, except that every NaN becomes the canonical one.
pub extern "C" fn f16_to_f64(half: u64) -> u64 {
    let magnitude = match half & 0x7fff {
        small @ ..0x400 => (small as f64 * HALF_STEP).to_bits(),
        normal @ ..HALF_INFINITY => (normal + EXTRA_BIAS) << EXTRA_BITS,
        HALF_INFINITY => f64::INFINITY.to_bits(),
        _ => return 0x7ff8 << 48,
    };
    (half & 0x8000) << 48 | magnitude
}

/// Rounds once, to nearest even; every NaN becomes the canonical one.
pub extern "C" fn f64_to_f16(bits: u64) -> u64 {
    let size = f64::from_bits(bits).abs();
    let magnitude = if size.is_nan() {
        return HALF_NAN;
    } else if size < 1024.0 * HALF_STEP {
        // The addition rounds to a whole number of steps, which lands in the low bits.
        (size / HALF_STEP + (1u64 << 52) as f64).to_bits() & 0x7ff
    } else {
        let tie_to_even = (1 << (EXTRA_BITS - 1)) - 1 + (size.to_bits() >> EXTRA_BITS & 1);
        (((size.to_bits() + tie_to_even) >> EXTRA_BITS) - EXTRA_BIAS).min(HALF_INFINITY)
    };
    bits >> 48 & 0x8000 | magnitude
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_survives_widening_and_ties_go_to_even() {
        for half in 0..HALF_INFINITY {
            assert_eq!(f64_to_f16(f16_to_f64(half | 0x8000)), half | 0x8000);
            let above =
                if half + 1 == HALF_INFINITY { 65536.0 } else { f64::from_bits(f16_to_f64(half + 1)) };
            let tie = ((f64::from_bits(f16_to_f64(half)) + above) / 2.0).to_bits();
            assert_eq!(
                [tie - 1, tie, tie + 1].map(|bits| f64_to_f16(bits)),
                [half, half + (half & 1), half + 1]
            );
        }
    }
}
