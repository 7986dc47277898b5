//! How far `strtol` and `strtod` read.
//!
//! A number is often a small part of a large text, and measuring that text for each number would take
//! quadratic time.

use super::Call;
use crate::memory::Pointer;
use crate::trap::Outcome;

/// What may come next in a number.
#[derive(Clone, Copy)]
enum Expect {
    SpaceOrSign,
    First,
    Prefix,
    Digit,
    Fraction,
    ExponentSign,
    Exponent,
    /// The rest of `infinity` or `nan(...)`.
    Word,
}

fn is_space(letter: u8) -> bool {
    matches!(letter, b' ' | b'\t'..=b'\r')
}

fn is_digit(letter: u8, base: u32) -> bool {
    char::from(letter).is_digit(base)
}

/// Checks the letters that `step` accepts, and the one after them.
fn check(call: &Call, text: Pointer, mut step: impl FnMut(Expect, u8) -> Option<Expect>) -> Outcome {
    let mut expect = Expect::SpaceOrSign;
    let accepts = |letter: u8| {
        let next = match (expect, letter) {
            (Expect::SpaceOrSign, _) if is_space(letter) => Some(expect),
            (Expect::SpaceOrSign, b'+' | b'-') => Some(Expect::First),
            (Expect::SpaceOrSign | Expect::First, b'0') => Some(Expect::Prefix),
            _ => step(expect, letter.to_ascii_lowercase()),
        };
        next.map(|next| expect = next).is_some()
    };
    call.count_while(text, accepts).map(drop)
}

/// Reads no letter if the base is not one.
pub fn check_integer(call: &Call, text: Pointer, base: usize) -> Outcome {
    let mut base = match base {
        0 | 2..=36 => base as u32,
        _ => return Ok(()),
    };
    check(call, text, |expect, letter| {
        let (is_prefix, actual) = match (expect, base, letter) {
            (Expect::Prefix, 0 | 16, b'x') => (true, 16),
            (Expect::Prefix, 0 | 2, b'b') => (true, 2),
            (Expect::Prefix, 0, _) => (false, 8),
            (_, 0, _) => (false, 10),
            _ => (false, base),
        };
        base = actual;
        (is_prefix || is_digit(letter, base)).then_some(Expect::Digit)
    })
}

/// The locale's decimal point may be a comma, or lie outside ASCII.
pub fn check_real(call: &Call, text: Pointer) -> Outcome {
    use Expect::*;
    let mut base = 10;
    check(call, text, |expect, letter| match (expect, letter) {
        (SpaceOrSign | First, b'i' | b'n') | (Word, b'0'..=b'9' | b'a'..=b'z' | b'_' | b'(' | b')') => {
            Some(Word)
        }
        (Word, _) => None,
        (ExponentSign, b'+' | b'-') | (ExponentSign | Exponent, b'0'..=b'9') => Some(Exponent),
        (ExponentSign | Exponent, _) => None,
        (Prefix, b'x') => {
            base = 16;
            Some(Digit)
        }
        (Fraction, _) if is_digit(letter, base) || !letter.is_ascii() => Some(Fraction),
        (_, _) if is_digit(letter, base) => Some(Digit),
        (Prefix | Digit | Fraction, _) if letter == if base == 16 { b'p' } else { b'e' } => {
            Some(ExponentSign)
        }
        (Fraction, _) => None,
        (_, b'.' | b',' | 0x80..) => Some(Fraction),
        _ => None,
    })
}
