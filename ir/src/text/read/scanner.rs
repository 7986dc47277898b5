//! Tokens, read on demand.

use super::error::{ParseError, ParseErrorKind as Kind, Read, error_at};
use crate::Position;
use crate::text::spelling::{is_unprintable, raw_name_length, word_length};

const START: Position = Position { line: 1, column: 1 };

/// A cursor that always rests on the start of a token, or at the end.
pub(super) struct Scanner<'t> {
    text: &'t str,
    rest: &'t str,
    /// The offset up to which lines and columns have been counted, and the position there.
    counted: (usize, Position),
    /// Whether strings may hold control characters as they are, as in format 2.
    pub(super) raw_strings: bool,
}

impl<'t> Scanner<'t> {
    pub(super) fn new(text: &'t str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut scanner = Scanner { text, rest: text, counted: (0, START), raw_strings: false };
        scanner.advance(0);
        scanner
    }

    /// Where the next token starts, in bytes.
    pub(super) fn offset(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    /// Where the next token starts.
    pub(super) fn position(&mut self) -> Position {
        let (from, position) = self.counted;
        self.counted = (self.offset(), after(position, &self.text[from..self.offset()]));
        self.counted.1
    }

    #[cold]
    pub(super) fn error(&self, offset: usize, kind: impl Into<Kind>) -> Box<ParseError> {
        error_at(self.position_of(offset), kind)
    }

    /// Counts from the start of the text, so it suits errors only.
    pub(super) fn position_of(&self, offset: usize) -> Position {
        after(START, &self.text[..offset])
    }

    /// Blames the token at `offset` for not being what was expected.
    #[cold]
    pub(super) fn expected_at(&self, offset: usize, expected: impl Into<String>) -> Box<ParseError> {
        self.error(offset, Kind::Expected { expected: expected.into(), found: self.describe(offset) })
    }

    #[cold]
    pub(super) fn expected(&self, expected: impl Into<String>) -> Box<ParseError> {
        self.expected_at(self.offset(), expected)
    }

    /// Blames the word at `offset` for naming no `what`.
    #[cold]
    pub(super) fn unknown(&self, offset: usize, what: &'static str) -> Box<ParseError> {
        if word_length(&self.text[offset..]) == 0 {
            let article = if what.starts_with(['a', 'e', 'i', 'o', 'u']) { "an" } else { "a" };
            return self.expected_at(offset, format!("{article} {what}"));
        }
        self.error(offset, Kind::Unknown { what, found: self.describe(offset) })
    }

    fn describe(&self, offset: usize) -> String {
        const SHOWN: usize = 40;
        let rest = &self.text[offset..];
        match rest.as_bytes().first() {
            None => "the end of the input".to_owned(),
            Some(b'"') => "a string".to_owned(),
            Some(_) => {
                let shown: String = rest.chars().take(SHOWN).collect();
                let length = word_length(&shown).max(shown.ceil_char_boundary(1));
                format!("`{}`", shown[..length].escape_debug())
            }
        }
    }

    /// Steps over `length` bytes, then over spacing and comments.
    #[inline]
    fn advance(&mut self, mut length: usize) {
        let bytes = self.rest.as_bytes();
        while let Some(b' ' | b'\t'..=b'\r') = bytes.get(length) {
            length += 1;
        }
        self.rest = &self.rest[length..];
        if let Some(b'/' | 128..) = bytes.get(length) {
            self.skip_rare_spacing();
        }
    }

    #[cold]
    fn skip_rare_spacing(&mut self) {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with("//") {
            self.rest = self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..].trim_start();
        }
    }

    pub(super) fn at_end(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline]
    pub(super) fn at(&self, start: &str) -> bool {
        self.rest.starts_with(start)
    }

    /// Takes a mark, if it is next.
    #[inline]
    pub(super) fn eat(&mut self, mark: &str) -> bool {
        let found = self.at(mark);
        if found {
            self.advance(mark.len());
        }
        found
    }

    #[inline]
    pub(super) fn mark(&mut self, mark: &str) -> Read {
        if self.eat(mark) { Ok(()) } else { Err(self.missing(mark)) }
    }

    #[cold]
    fn missing(&self, token: &str) -> Box<ParseError> {
        self.expected(format!("`{token}`"))
    }

    /// Takes the next word, which is empty if a mark or string is next.
    #[inline]
    pub(super) fn word(&mut self) -> &'t str {
        let word = &self.rest[..word_length(self.rest)];
        self.advance(word.len());
        word
    }

    /// The next word, if a colon follows it.
    pub(super) fn word_before_colon(&self) -> Option<&'t str> {
        let (word, after) = self.rest.split_at(word_length(self.rest));
        after.trim_start().starts_with(':').then_some(word)
    }

    /// Takes a word, if it is next.
    #[inline]
    pub(super) fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.rest.strip_prefix(keyword).is_some_and(|after| word_length(after) == 0) && self.eat(keyword)
    }

    #[inline]
    pub(super) fn keyword(&mut self, keyword: &str) -> Read {
        if self.eat_keyword(keyword) { Ok(()) } else { Err(self.missing(keyword)) }
    }

    /// Takes `, keyword`.
    #[inline]
    pub(super) fn attribute(&mut self, keyword: &str) -> Read {
        self.mark(",")?;
        self.keyword(keyword)
    }

    /// Takes the next word, if `lookup` knows it.
    pub(super) fn eat_word<T>(&mut self, lookup: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let length = word_length(self.rest);
        lookup(&self.rest[..length]).inspect(|_| self.advance(length))
    }

    /// Takes a word that `lookup` must know.
    pub(super) fn choice<T>(
        &mut self,
        what: &'static str,
        lookup: impl FnOnce(&str) -> Option<T>,
    ) -> Read<T> {
        self.eat_word(lookup).ok_or_else(|| self.unknown(self.offset(), what))
    }

    pub(super) fn number<T: TryFrom<u64>>(&mut self) -> Read<T> {
        self.id("")
    }

    /// Takes a word made of `sigil` and decimal digits.
    #[inline]
    pub(super) fn id<T: TryFrom<u64>>(&mut self, sigil: &str) -> Read<T> {
        let Some(digits) = self.rest.strip_prefix(sigil) else { return Err(self.missing_id(sigil)) };
        let (mut number, mut length) = (Some(0u64), 0);
        while let Some(digit @ b'0'..=b'9') = digits.as_bytes().get(length) {
            number = number.and_then(|number| number.checked_mul(10)?.checked_add((digit - b'0').into()));
            length += 1;
        }
        if length == 0 || word_length(&digits[length..]) != 0 {
            return Err(self.missing_id(sigil));
        }
        let number = number.and_then(|number| T::try_from(number).ok());
        let number = number.ok_or_else(|| self.error(self.offset(), Kind::NumberOutOfRange))?;
        self.advance(sigil.len() + length);
        Ok(number)
    }

    #[cold]
    fn missing_id(&self, sigil: &str) -> Box<ParseError> {
        self.expected(if sigil.is_empty() { "a number".to_owned() } else { format!("`{sigil}N`") })
    }

    /// Takes `sigil` and one of format 2's unquoted names, which ends before `stop`.
    pub(super) fn raw_name(&mut self, sigil: &str, stop: char) -> Read<String> {
        let name = self.rest.strip_prefix(sigil).and_then(|rest| Some(&rest[..raw_name_length(rest, stop)?]));
        let name = name.ok_or_else(|| self.expected(format!("`{sigil}NAME{stop}`")))?;
        self.advance(sigil.len() + name.len());
        Ok(name.trim().to_owned())
    }

    pub(super) fn string(&mut self) -> Read<String> {
        let mut rest = self.rest.strip_prefix('"').ok_or_else(|| self.expected("a string"))?;
        let mut string = String::new();
        loop {
            let special = |next| matches!(next, '"' | '\\') || (!self.raw_strings && is_unprintable(next));
            let (plain, tail) = rest.split_at(rest.find(special).unwrap_or(rest.len()));
            string.push_str(plain);
            let fault = |kind| self.error(self.text.len() - tail.len(), kind);
            match tail.chars().next() {
                Some('"') => {
                    self.advance(self.rest.len() - tail.len() + 1);
                    return Ok(string);
                }
                Some('\\') => {
                    let (character, after) =
                        unescape(&tail[1..]).ok_or_else(|| fault(Kind::InvalidEscape))?;
                    string.push(character);
                    rest = after;
                }
                None | Some('\n' | '\r') => return Err(self.error(self.offset(), Kind::UnterminatedString)),
                Some(character) => return Err(fault(Kind::UnescapedCharacter(character))),
            }
        }
    }
}

/// The character that an escape stands for, and the text after it. The backslash is gone already.
fn unescape(text: &str) -> Option<(char, &str)> {
    let character = match text.as_bytes().first()? {
        b'"' => '"',
        b'\\' => '\\',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'0' => '\0',
        _ => {
            let (digits, after) = text.strip_prefix("u{")?.split_once('}')?;
            let valid = digits.len() <= 6 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
            let code = u32::from_str_radix(digits, 16).ok().filter(|_| valid)?;
            return Some((char::from_u32(code)?, after));
        }
    };
    Some((character, &text[1..]))
}

/// The position that is reached from `start` by passing over `text`.
fn after(start: Position, text: &str) -> Position {
    let columns = |line: &str| u32::try_from(line.chars().count()).unwrap_or(u32::MAX);
    match text.bytes().rposition(|byte| byte == b'\n') {
        None => Position { line: start.line, column: start.column.saturating_add(columns(text)) },
        Some(last) => {
            let lines = text.as_bytes()[..=last].iter().filter(|&&byte| byte == b'\n').count();
            let line = start.line.saturating_add(u32::try_from(lines).unwrap_or(u32::MAX));
            Position { line, column: columns(&text[last + 1..]).saturating_add(1) }
        }
    }
}
