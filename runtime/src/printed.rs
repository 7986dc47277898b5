//! How a function's result is shown, by the command line and by linked executables alike.

use core::fmt::{self, Write};

use crate::arch::x87::{self, Extended};
use crate::arithmetic::{f16_to_f64, f64_to_f16};
use crate::libc::{self, Output};

/// How the bits of a [`Printed`] result are read.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrintedKind {
    /// There are none.
    Void,
    /// As `true` or `false`.
    Bool,
    /// As a signed integer.
    Signed,
    /// As an unsigned integer.
    Unsigned,
    /// As a float.
    Float,
}

/// A result with its type: `i32 42`, `bool true`, `void` or `f64 0x3ff8000000000000 (1.5)`.
#[derive(Clone, Copy, Debug)]
pub struct Printed {
    /// The kind of type.
    pub kind: PrintedKind,
    /// The type's width.
    pub width: u32,
    /// The value, in the low `width` bits.
    pub bits: u128,
}

impl fmt::Display for Printed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (width, unused) = (self.width, 128 - self.width.clamp(1, 128));
        let bits = self.bits << unused >> unused;
        match self.kind {
            PrintedKind::Void => out.write_str("void"),
            PrintedKind::Bool => write!(out, "bool {}", bits != 0),
            PrintedKind::Signed => write!(out, "i{width} {}", (bits << unused) as i128 >> unused),
            PrintedKind::Unsigned => write!(out, "u{width} {bits}"),
            PrintedKind::Float => match width {
                16 => write!(out, "f16 {bits:#06x} ({:?})", shortest_half(bits as u64)),
                32 => write!(out, "f32 {bits:#010x} ({:?})", f32::from_bits(bits as u32)),
                80 => {
                    let nearest =
                        x87::to_f64(Extended { significand: bits as u64, top: (bits >> 64) as u64 });
                    write!(out, "f80 {bits:#022x} ({:?})", f64::from_bits(nearest))
                }
                _ => write!(out, "f64 {bits:#018x} ({:?})", f64::from_bits(bits as u64)),
            },
        }
    }
}

/// The number with the fewest decimals that rounds to this half.
fn shortest_half(half: u64) -> f64 {
    let exact = f64::from_bits(f16_to_f64(half));
    let rounded = |scale: f64| (exact * scale + 0.5f64.copysign(exact)) as i64 as f64 / scale;
    let mut candidates = (0..9).map(|decimals| rounded(10u32.pow(decimals).into()));
    candidates.find(|near| exact.is_finite() && f64_to_f16(near.to_bits()) == half).unwrap_or(exact)
}

/// Prints an executable's result, and gives its exit status.
pub extern "C" fn print_result(kind: PrintedKind, width: u32, low: u64, high: u64) -> u64 {
    libc::flush_streams();
    let printed = Printed { kind, width, bits: u128::from(high) << 64 | u128::from(low) };
    let failed = writeln!(Output(1), "{printed}").is_err();
    if failed {
        let _ = writeln!(Output(2), "Error: cannot write to standard output");
    }
    failed.into()
}
