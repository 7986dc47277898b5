//! `strtol` and its kin.

use ir::library::Gives;

use super::Call;
use crate::memory::Operand;
use crate::stop::Halt;

impl Call<'_> {
    /// `atoi` and `atol` have only the first parameter.
    pub(super) fn parse_integer(&self) -> Result<Operand, Halt> {
        let (start, has_base) = (self.pointer(0), self.arguments.len() == 3);
        let base = if has_base { self.number(2) as u32 } else { 10 };
        if base == 1 || base > 36 {
            return Ok(0.into());
        }
        let letter = |offset| self.byte(start, offset).map(|letter| char::from(letter.to_ascii_lowercase()));
        let mut at = 0;
        while matches!(letter(at)?, ' ' | '\t'..='\r') {
            at += 1;
        }
        let is_negative = letter(at)? == '-';
        at += u64::from(is_negative || letter(at)? == '+');

        let has_zero = letter(at)? == '0';
        let (base, is_prefixed) = match (base, if has_zero { letter(at + 1)? } else { ' ' }) {
            (0 | 16, 'x') => (16, true),
            (0 | 2, 'b') => (2, true),
            (0, _) => (if has_zero { 8 } else { 10 }, false),
            _ => (base, false),
        };
        let after_zero = if is_prefixed { at + 1 } else { 0 };
        let (mut magnitude, mut end) = (0u128, after_zero);
        at += if is_prefixed { 2 } else { 0 };
        while let Some(digit) = letter(at)?.to_digit(base) {
            magnitude = (magnitude * u128::from(base) + u128::from(digit)).min(1 << 64);
            at += 1;
            end = at;
        }
        // Before C23, the number ends at the `b`.
        if is_prefixed
            && base == 2
            && !self.import.link_name.as_deref().is_some_and(|name| name.contains("isoc23"))
        {
            (magnitude, end) = (0, after_zero);
        }

        if has_base && !self.pointer(1).is_null() {
            self.store_pointer(self.pointer(1), start.plus(end))?;
        }
        let value = if is_negative { -(magnitude as i128) } else { magnitude as i128 };
        Ok(Operand::Number(match self.function.description().result {
            Gives::Size if magnitude > u64::MAX.into() => u64::MAX.into(),
            Gives::Size => value,
            _ => value.clamp(i64::MIN.into(), i64::MAX.into()),
        } as u128))
    }
}
