//! A place in a JSON text, with its line and column.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::Position;

#[derive(Clone)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    line: u32,
    /// Where the line starts, moved right by the UTF-8 continuation bytes that it had so far.
    column_zero: usize,
    is_ascii: bool,
    /// How many variants enclose the place.
    pub depth: u32,
}

impl<'a> Cursor<'a> {
    /// Starts at the first token, past any byte order mark.
    pub fn new(text: &'a str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut cursor =
            Cursor { text, offset: 0, line: 1, column_zero: 0, is_ascii: text.is_ascii(), depth: 0 };
        cursor.skip_space();
        cursor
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

    pub fn rest(&self) -> &'a str {
        self.text.get(self.offset..).unwrap_or_default()
    }

    /// The value that comes next and its text, if it is a `T`.
    pub fn peek_value<T: Deserialize<'a>>(&self) -> Option<(T, &'a str)> {
        let mut json = serde_json::Deserializer::from_str(self.rest());
        let value = T::deserialize(&mut json).ok()?;
        Some((value, self.rest().get(..json.into_iter::<IgnoredAny>().byte_offset())?))
    }

    /// The text of the value that comes next; empty if there is none.
    pub fn peek_text(&self) -> &'a str {
        self.peek_value::<IgnoredAny>().map_or("", |(_, text)| text)
    }

    /// Passes `length` bytes of ASCII, none of them a line break.
    #[inline]
    pub fn advance(&mut self, length: usize) {
        self.offset += length;
    }

    /// Passes `text`, which comes next and has no line break.
    #[inline]
    pub fn pass(&mut self, text: &str) {
        self.offset += text.len();
        if !self.is_ascii {
            self.column_zero += text.len() - text.chars().count();
        }
    }

    /// Passes a whole number, a boolean or `null`.
    pub fn pass_word(&mut self) {
        self.advance(self.rest().bytes().take_while(u8::is_ascii_alphanumeric).count());
    }

    /// Passes `mark` if it comes next, and the white space around it.
    pub fn take(&mut self, mark: u8) -> bool {
        self.skip_space();
        let found = self.peek() == Some(mark);
        self.advance(found.into());
        self.skip_space();
        found
    }

    /// Moves to the start of the next key or value.
    #[inline]
    pub fn seek(&mut self) -> Position {
        while let Some(byte) = self.peek().filter(|&byte| byte != b'"' && byte != b'{') {
            match byte {
                b',' | b':' | b']' | b'}' => self.offset += 1,
                b' ' | b'\t' | b'\r' | b'\n' => self.skip_space(),
                _ => break,
            }
        }
        self.position()
    }

    pub fn skip_space(&mut self) {
        while let Some(space @ (b' ' | b'\t' | b'\r' | b'\n')) = self.peek() {
            self.offset += 1;
            if space == b'\n' {
                self.line = self.line.saturating_add(1);
                self.column_zero = self.offset;
                self.offset += self.rest().bytes().take_while(|&byte| byte == b' ').count();
            }
        }
    }
}
