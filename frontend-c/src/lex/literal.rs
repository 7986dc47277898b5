//! The values of numbers, and of the characters in literals.

use rustc_apfloat::{Float, Round, ieee};

use super::{Encoding, Number};
use crate::Pos;
use crate::dialect::Dialect;
use crate::error::{Fault, Result, fail};

pub(super) fn number(spelling: &str, pos: Pos, dialect: &Dialect) -> Result<Number> {
    // Most numbers are plain decimal ones.
    if (spelling.len() == 1 || !spelling.starts_with('0'))
        && let Ok(value) = spelling.parse()
    {
        return Ok(Number::Integer { value, is_decimal: true, is_unsigned: false, longs: 0 });
    }
    let (radix, digits) = match spelling.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &spelling[2..]),
        [b'0', b'b' | b'B', ..] => (2, &spelling[2..]),
        [b'0', ..] => (8, spelling),
        _ => (10, spelling),
    };
    let invalid = || Fault::new(pos, format!("invalid number `{spelling:.60}`"));
    if spelling.trim_end_matches(['f', 'F', 'l', 'L']).ends_with(['i', 'j']) {
        return Ok(Number::Imaginary);
    }
    if digits.contains(if radix == 16 { ['.', 'p', 'P'] } else { ['.', 'e', 'E'] }) {
        return float(spelling, radix == 16).ok_or_else(invalid);
    }
    let (digits, suffix) =
        digits.split_at(digits.find(|letter: char| !letter.is_digit(radix)).unwrap_or(digits.len()));
    let size = suffix.strip_prefix(['u', 'U']).or(suffix.strip_suffix(['u', 'U']));
    if digits.is_empty() || !matches!(size.unwrap_or(suffix), "" | "l" | "L" | "ll" | "LL") {
        return Err(invalid());
    }
    let value = u64::from_str_radix(digits, radix).or_else(|_| {
        dialect.extension(pos, || "the integer constant is too large for any type")?;
        let digits = digits.chars().filter_map(|digit| digit.to_digit(radix));
        Ok(digits
            .fold(0u64, |low_bits, digit| low_bits.wrapping_mul(radix.into()).wrapping_add(digit.into())))
    })?;
    let longs = size.unwrap_or(suffix).len() as u8;
    Ok(Number::Integer { value, is_decimal: radix == 10, is_unsigned: size.is_some(), longs })
}

fn float(spelling: &str, is_hex: bool) -> Option<Number> {
    let spelling = spelling.to_ascii_lowercase();
    let suffixes = ["f32x", "f64x", "f128", "f32", "f64", "f", "l", "w", "q", ""];
    let (digits, suffix) =
        suffixes.into_iter().find_map(|suffix| Some((spelling.strip_suffix(suffix)?, suffix)))?;
    let double = || match is_hex {
        true => rounded_bits::<ieee::Double>(digits).map(|bits| f64::from_bits(bits as u64)),
        false => digits.parse().ok(),
    };
    Some(match suffix {
        "f" | "f32" if is_hex => Number::Float(f32::from_bits(rounded_bits::<ieee::Single>(digits)? as u32)),
        "f" | "f32" => Number::Float(digits.parse().ok()?),
        "" | "f64" | "f32x" => Number::Double(double()?),
        "f128" | "q" => double().map(|_| Number::Float128)?,
        _ => {
            let bits = double().and_then(|_| rounded_bits::<ieee::X87DoubleExtended>(digits))?;
            Number::LongDouble(*bits.to_le_bytes().first_chunk()?)
        }
    })
}

fn rounded_bits<F: Float>(digits: &str) -> Option<u128> {
    Some(F::from_str_r(digits, Round::NearestTiesToEven).ok()?.value.to_bits())
}

/// The spelling of an identifier that holds letters beyond ASCII.
pub(super) fn identifier(word: &[u8], pos: Pos) -> Result<String> {
    if word.split(|&byte| byte == b'\\').skip(1).any(|after| !matches!(after, [b'u' | b'U', ..])) {
        fail!(pos, "stray `\\` in the program");
    }
    let mut bytes = Vec::new();
    characters(word, Encoding::Narrow, pos, |unit| bytes.push(unit as u8))?;
    let Ok(spelling) = String::from_utf8(bytes) else { fail!(pos, "this identifier is not UTF-8") };
    match spelling
        .chars()
        .find(|&letter| letter.is_whitespace() || ('\u{2010}'..='\u{2027}').contains(&letter))
    {
        Some(stray) => fail!(pos, "stray `{stray}` (U+{:04X}) in the program", u32::from(stray)),
        None => Ok(spelling),
    }
}

/// Gives the code units of a literal, which is passed with its prefix and quotes.
pub(crate) fn decode(literal: &[u8], encoding: Encoding, pos: Pos, emit: impl FnMut(u32)) -> Result<()> {
    let start = literal.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count() + 1;
    characters(&literal[start..literal.len() - 1], encoding, pos, emit)
}

fn characters(mut rest: &[u8], encoding: Encoding, pos: Pos, mut emit: impl FnMut(u32)) -> Result<()> {
    while let [first, after @ ..] = rest {
        let beyond_ascii = || rest[..rest.len().min(4)].utf8_chunks().next()?.valid().chars().next();
        let (character, len) = match first {
            b'\\' => escape(after, pos)?,
            0x80..
                if encoding != Encoding::Narrow
                    && let Some(letter) = beyond_ascii() =>
            {
                (Character::Letter(letter), letter.len_utf8())
            }
            _ => (Character::Unit(u32::from(*first)), 1),
        };
        match (character, encoding) {
            (Character::Unit(unit), _) => emit(unit),
            (Character::Letter(letter), Encoding::Narrow) => {
                letter.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| emit(byte.into()))
            }
            (Character::Letter(letter), Encoding::Utf16) => {
                letter.encode_utf16(&mut [0; 2]).iter().for_each(|&unit| emit(unit.into()))
            }
            (Character::Letter(letter), _) => emit(letter.into()),
        }
        rest = &rest[len..];
    }
    Ok(())
}

enum Character {
    /// One code unit, in whatever encoding.
    Unit(u32),
    Letter(char),
}

/// Reads what follows a backslash. The length counts the backslash.
fn escape(text: &[u8], pos: Pos) -> Result<(Character, usize)> {
    let digits = |text: &[u8], radix: u32, most: usize| {
        let digits = text.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        digits.fold((0u32, 0), |(value, len), digit| (value.wrapping_mul(radix) | digit, len + 1))
    };
    let simple = match text {
        [b'0'..=b'7', ..] => {
            let (value, len) = digits(text, 8, 3);
            return Ok((Character::Unit(value), len + 1));
        }
        [b'x', hex @ ..] if hex.first().is_some_and(u8::is_ascii_hexdigit) => {
            let (value, len) = digits(hex, 16, usize::MAX);
            return Ok((Character::Unit(value), len + 2));
        }
        [kind @ (b'u' | b'U'), hex @ ..] => {
            let wanted = if *kind == b'u' { 4 } else { 8 };
            let (value, len) = digits(hex, 16, wanted);
            match char::from_u32(value).filter(|_| len == wanted) {
                Some(letter) => return Ok((Character::Letter(letter), len + 2)),
                None => fail!(pos, "invalid universal character name"),
            }
        }
        [b'a', ..] => 7,
        [b'b', ..] => 8,
        [b't', ..] => b'\t',
        [b'n', ..] => b'\n',
        [b'v', ..] => 11,
        [b'f', ..] => 12,
        [b'r', ..] => b'\r',
        [b'e' | b'E', ..] => 27,
        [same, ..] if *same != b'x' => *same,
        _ => fail!(pos, "this escape sequence needs a digit"),
    };
    Ok((Character::Unit(simple.into()), 2))
}
