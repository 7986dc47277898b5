//! The parts that the formats of `printf` and `scanf` have in common.

/// The unread part of a format.
#[derive(Clone, Copy)]
pub struct Reader<'a>(pub &'a [u8]);

/// A length modifier.
#[derive(Clone, Copy)]
pub struct Length {
    /// The bytes of an integer.
    pub integer: usize,
    /// Whether a letter is a `wchar_t`; for `scanf`, also whether a floating number is a `double`.
    pub is_long: bool,
    pub is_long_double: bool,
}

impl Reader<'_> {
    /// The next letter, or NUL at the end.
    #[inline]
    pub fn take(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    /// Takes the next letter if it is one of these.
    #[inline]
    pub fn take_any<const N: usize>(&mut self, letters: &[u8; N]) -> bool {
        let is_there = self.0.first().is_some_and(|first| letters.iter().any(|letter| letter == first));
        is_there && self.take() != 0
    }

    /// Takes all up to and including this letter. False if the format ends first.
    #[inline]
    pub fn skip_past(&mut self, letter: u8) -> bool {
        loop {
            match self.take() {
                0 => return false,
                taken if taken == letter => return true,
                _ => {}
            }
        }
    }

    #[inline]
    pub fn number(&mut self) -> Option<usize> {
        let mut value = None;
        while self.0.first().is_some_and(u8::is_ascii_digit) {
            let digit = usize::from(self.take() - b'0');
            value = Some(value.unwrap_or(0usize).saturating_mul(10).saturating_add(digit));
        }
        value
    }

    /// The position that `N$` names, from 0.
    #[inline]
    pub fn position(&mut self) -> Option<usize> {
        let mut ahead = *self;
        let position = ahead.number()?.checked_sub(1).filter(|_| ahead.take() == b'$')?;
        *self = ahead;
        Some(position)
    }

    #[inline]
    pub fn length(&mut self) -> Length {
        let (integer, is_long, is_long_double) = if self.take_any(b"h") {
            (if self.take_any(b"h") { 1 } else { 2 }, false, false)
        } else if self.take_any(b"l") {
            (8, true, self.take_any(b"l"))
        } else if self.take_any(b"Lq") {
            (8, true, true)
        } else if self.take_any(b"jzZt") {
            (8, true, false)
        } else if self.take_any(b"w") {
            let is_fast = self.take_any(b"f");
            let bytes = self.number().unwrap_or(32).clamp(8, 64) / 8;
            (if is_fast && bytes > 1 { 8 } else { bytes }, false, false)
        } else {
            (4, false, false)
        };
        Length { integer, is_long, is_long_double }
    }
}
