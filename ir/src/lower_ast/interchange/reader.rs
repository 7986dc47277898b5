//! The tokens of strict JSON, with their lines and columns.

use std::borrow::Cow;
use std::str::FromStr;

use super::error::{Fallible, InterchangeError, InterchangeErrorKind as Kind, fault};
use crate::Position;
use crate::lower_ast::wording::Quoted;

/// A cursor that rests on the start of a token, or at the end of the text.
#[derive(Clone)]
pub(super) struct Reader<'a> {
    text: &'a str,
    offset: usize,
    line: u32,
    /// Where the line starts, moved right by the UTF-8 continuation bytes that it had so far.
    column_zero: usize,
}

/// Eight copies of a byte.
const fn lanes(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut reader = Reader { text, offset: 0, line: 1, column_zero: 0 };
        reader.advance(0);
        reader
    }

    #[inline]
    pub fn position(&self) -> Position {
        let column = u32::try_from(self.offset - self.column_zero + 1).unwrap_or(u32::MAX);
        Position { line: self.line, column }
    }

    #[inline]
    pub fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.offset).copied()
    }

    /// Passes `mark` if it comes next.
    #[inline]
    pub fn take(&mut self, mark: u8) -> bool {
        let found = self.peek() == Some(mark);
        if found {
            self.advance(1);
        }
        found
    }

    /// Passes `true`, `false` or `null` if it comes next.
    #[inline]
    pub fn take_word(&mut self, word: &str) -> bool {
        let found = self.rest().starts_with(word.as_bytes());
        if found {
            self.advance(word.len());
        }
        found
    }

    /// Enters an object or array, and tells whether it has any item. An empty one is left again.
    #[inline]
    pub fn open(&mut self, [start, end]: [u8; 2], expected: &'static str) -> Fallible<bool> {
        if self.take(start) { Ok(!self.take(end)) } else { Err(self.mismatch(expected)) }
    }

    /// After an item: tells whether another follows, or else leaves the object or array.
    #[inline]
    pub fn more(&mut self, end: u8) -> Fallible<bool> {
        if self.take(b',') {
            Ok(true)
        } else if self.take(end) {
            Ok(false)
        } else {
            Err(self.syntax(if end == b'}' { "expected `,` or `}`" } else { "expected `,` or `]`" }))
        }
    }

    /// Reads a key and its colon.
    #[inline]
    pub fn key(&mut self) -> Fallible<Cow<'a, str>> {
        if self.peek() != Some(b'"') {
            return Err(self.syntax("expected a key in double quotes"));
        }
        let key = self.string()?;
        if self.take(b':') { Ok(key) } else { Err(self.syntax("expected `:` after the key")) }
    }

    #[inline]
    pub fn string(&mut self) -> Fallible<Cow<'a, str>> {
        if self.peek() != Some(b'"') {
            return Err(self.mismatch("a string"));
        }
        let start = self.offset + 1;
        self.offset = start;
        // Eight bytes at a time, find the first that is a quote, a backslash, a control or not ASCII.
        while let Some(word) = self.word() {
            let below = |word: u64, bound| word.wrapping_sub(lanes(bound)) & !word;
            let special = below(word ^ lanes(b'"'), 1) | below(word ^ lanes(b'\\'), 1) | below(word, b' ');
            let plain = ((special | word) & lanes(0x80)).trailing_zeros() as usize / 8;
            self.offset += plain;
            if plain < 8 {
                break;
            }
        }
        if self.peek() != Some(b'"') {
            return self.unusual_string(start).map(Cow::Owned);
        }
        let content = &self.text[start..self.offset];
        self.advance(1);
        Ok(Cow::Borrowed(content))
    }

    /// Reads a whole number that `T` can hold.
    pub fn number<T: FromStr>(&mut self, expected: &'static str) -> Fallible<T> {
        let length = self.number_length();
        let number = self.text[self.offset..][..length].parse().map_err(|_| self.mismatch(expected))?;
        self.advance(length);
        Ok(number)
    }

    /// Passes a value that is neither an object nor an array.
    pub fn skip_scalar(&mut self) -> Fallible<()> {
        if self.peek() == Some(b'"') {
            return self.string().map(drop);
        }
        match self.number_length() {
            0 if ["true", "false", "null"].iter().any(|word| self.take_word(word)) => {}
            0 => return Err(self.syntax("expected a value")),
            length => self.advance(length),
        }
        Ok(())
    }

    /// The next value is not what the format has there.
    #[cold]
    pub fn mismatch(&self, expected: &'static str) -> Box<InterchangeError> {
        let found = match (self.peek(), self.clone().skip_scalar()) {
            (Some(b'{'), _) => "an object".into(),
            (Some(b'['), _) => "an array".into(),
            (_, Err(syntax)) => return syntax,
            (Some(b'"'), _) => "a string".into(),
            (Some(b't' | b'f'), _) => "a boolean".into(),
            (Some(b'n'), _) => "null".into(),
            _ => format!("the number {}", Quoted(&self.text[self.offset..][..self.number_length()])),
        };
        fault(self.position(), Kind::Expected { expected, found })
    }

    #[cold]
    pub fn syntax(&self, cause: &'static str) -> Box<InterchangeError> {
        fault(self.position(), if self.peek().is_some() { Kind::Syntax(cause) } else { Kind::UnexpectedEnd })
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.offset..]
    }

    #[inline]
    fn word(&self) -> Option<u64> {
        self.rest().first_chunk().copied().map(u64::from_le_bytes)
    }

    /// Passes `length` bytes of ASCII and the white space after them.
    #[inline]
    fn advance(&mut self, length: usize) {
        self.offset += length;
        if self.peek().is_some_and(|byte| byte <= b' ') {
            self.skip_space();
        }
    }

    fn skip_space(&mut self) {
        loop {
            self.offset += match self.peek() {
                Some(b' ') => {
                    self.word().map_or(1, |word| (word ^ lanes(b' ')).trailing_zeros() as usize / 8)
                }
                Some(b'\t' | b'\r') => 1,
                Some(b'\n') => {
                    self.line = self.line.saturating_add(1);
                    self.column_zero = self.offset + 1;
                    1
                }
                _ => return,
            }
        }
    }

    /// The length of the number that comes next; 0 if there is none or it is misspelt.
    fn number_length(&self) -> usize {
        let rest = self.rest();
        let past_digits = |from: usize| {
            let count = rest[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            (count > 0).then_some(from + count)
        };
        let scan = || {
            let start = usize::from(rest.first() == Some(&b'-'));
            let mut end = past_digits(start).filter(|&end| rest[start] != b'0' || end == start + 1)?;
            if rest.get(end) == Some(&b'.') {
                end = past_digits(end + 1)?;
            }
            if matches!(rest.get(end), Some(b'e' | b'E')) {
                end = past_digits(end + 1 + usize::from(matches!(rest.get(end + 1), Some(b'+' | b'-'))))?;
            }
            Some(end)
        };
        scan().unwrap_or(0)
    }

    /// Reads the rest of a string, one character at a time.
    #[cold]
    fn unusual_string(&mut self, start: usize) -> Fallible<String> {
        let mut content = self.text[start..self.offset].to_owned();
        loop {
            match self.text[self.offset..].chars().next() {
                Some('"') => {
                    self.advance(1);
                    return Ok(content);
                }
                Some('\\') => content.push(self.escape()?),
                Some(character @ ' '..) => {
                    content.push(character);
                    self.offset += character.len_utf8();
                    self.column_zero += character.len_utf8() - 1;
                }
                _ => return Err(self.syntax("unclosed string, or a control character in it")),
            }
        }
    }

    fn escape(&mut self) -> Fallible<char> {
        let rest = self.rest();
        let unit = |from: usize| {
            let digits = rest.get(from..from + 6)?.strip_prefix(b"\\u")?;
            digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
        };
        let (character, length) = match rest.get(1) {
            Some(&mark @ (b'"' | b'\\' | b'/')) => (mark.into(), 2),
            Some(b'b') => ('\u{8}', 2),
            Some(b'f') => ('\u{c}', 2),
            Some(b'n') => ('\n', 2),
            Some(b'r') => ('\r', 2),
            Some(b't') => ('\t', 2),
            _ => match char::decode_utf16([0, 6].into_iter().map_while(unit)).next() {
                Some(Ok(character)) => (character, 6 * character.len_utf16()),
                _ if !rest.contains(&b'"') => return Err(fault(self.position(), Kind::UnexpectedEnd)),
                Some(Err(_)) => return Err(self.syntax("a `\\u` escape is half of a surrogate pair")),
                None => return Err(self.syntax("unknown escape in a string")),
            },
        };
        self.offset += length;
        Ok(character)
    }
}
