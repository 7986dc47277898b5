//! Splits preprocessed text into tokens.

mod bracketed;
mod literal;
mod pragma;
mod token;

use std::sync::LazyLock;

pub(crate) use literal::decode;
pub(crate) use pragma::SymbolPragmas;
use rustc_hash::FxHashMap;
pub use token::Tokens;
pub(crate) use token::{Encoding, Keyword, Name, Names, Number, PREDECLARED, Punct, Token, TokenKind};

use crate::dialect::{Dialect, Standard};
use crate::error::{Result, fail};
use crate::{Pos, Preprocessed};

/// The punctuators that start with each ASCII character, longest first.
static PUNCTS: LazyLock<[Vec<(&str, Punct)>; 128]> = LazyLock::new(|| {
    let mut table = [const { Vec::new() }; 128];
    for &(spelling, punct) in Punct::SPELLINGS {
        table[usize::from(spelling.as_bytes()[0])].push((spelling, punct));
    }
    table
});

pub(crate) fn lex(unit: &Preprocessed) -> Result<Tokens> {
    let (text, dialect) = (unit.text(), unit.dialect());
    let list = Vec::with_capacity(text.len() / 3);
    let mut tokens = Tokens {
        list,
        numbers: Vec::new(),
        names: Names::default(),
        packing: Vec::new(),
        fenv_access: false,
        symbol_pragmas: SymbolPragmas::default(),
    };
    let keywords = Keyword::SPELLINGS.iter().filter(|(word, _)| dialect.reserves(word));
    let keywords = keywords.map(|&(word, keyword)| (word, keyword.into()));
    let types = PREDECLARED.iter().map(|&word| (word, TokenKind::Identifier(tokens.names.push(word.into()))));
    let words = keywords.chain(types).map(|(word, kind)| (word.as_bytes(), kind)).collect();
    Lexer { text, dialect, at: 0, words, saved_packings: Vec::new(), tokens }.run()
}

struct Lexer<'a> {
    text: &'a [u8],
    dialect: &'a Dialect,
    at: usize,
    words: FxHashMap<&'a [u8], TokenKind>,
    /// Each with the label that it was pushed under.
    saved_packings: Vec<(Option<String>, Option<u32>)>,
    tokens: Tokens,
}

/// A backslash may start a universal character name.
fn in_word(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([true; 256], 0u8);
        while byte < 0x80 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'\\');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

impl<'a> Lexer<'a> {
    fn run(mut self) -> Result<Tokens> {
        while let rest @ [first, ..] = &self.text[self.at..] {
            let pos = Pos(self.at as u32);
            let kind = match rest {
                [b' ' | b'\t'..=b'\r', ..] => {
                    self.at += 1 + rest[1..].iter().take_while(|&&byte| byte == b' ').count();
                    continue;
                }
                [b'/', b'/', ..] => {
                    self.rest_of_line();
                    continue;
                }
                [b'/', b'*', inside @ ..] => {
                    let Some(len) = inside.windows(2).position(|pair| pair == b"*/") else {
                        fail!(pos, "this comment does not end");
                    };
                    self.at += len + 4;
                    continue;
                }
                // gcc 15 leaves the directive in its output, with the bytes in base 64.
                [b'#', name @ ..] if name.starts_with(b"embed") => {
                    fail!(pos, "Whale does not support `#embed`")
                }
                [b'#', ..] if self.at == 0 || self.text[self.at - 1] == b'\n' => {
                    self.directive(pos)?;
                    continue;
                }
                [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => self.number(pos)?,
                [b'"' | b'\'', ..] => self.quoted(pos, 0, Encoding::Narrow)?,
                [b'u', b'8', b'"', ..] => self.quoted(pos, 2, Encoding::Narrow)?,
                [b'u', b'"' | b'\'', ..] => self.quoted(pos, 1, Encoding::Utf16)?,
                [b'U', b'"' | b'\'', ..] => self.quoted(pos, 1, Encoding::Utf32)?,
                [b'L', b'"' | b'\'', ..] if self.dialect.types.short_wchar => {
                    self.quoted(pos, 1, Encoding::Utf16)?
                }
                [b'L', b'"' | b'\'', ..] => self.quoted(pos, 1, Encoding::Wide)?,
                _ if in_word(*first) => self.word(pos)?,
                _ => {
                    let fits = |spelling: &str| {
                        spelling.bytes().enumerate().all(|(at, byte)| rest.get(at) == Some(&byte))
                    };
                    let Some(&(spelling, punct)) =
                        PUNCTS[usize::from(*first)].iter().find(|(it, _)| fits(it))
                    else {
                        fail!(pos, "stray `{}` in the program", first.escape_ascii());
                    };
                    self.at += spelling.len();
                    punct.into()
                }
            };
            self.tokens.list.push(Token { kind, pos, len: self.at as u32 - pos.0 });
        }
        let end = self.tokens.list.last().map_or(0, |last| last.pos.0 + last.len);
        self.tokens.list.push(Token { kind: TokenKind::End, pos: Pos(end), len: 0 });
        self.tokens.list = bracketed::respell(self.tokens.list, self.text, self.dialect)?;
        Ok(self.tokens)
    }

    fn take(&mut self, len: usize) -> &'a [u8] {
        self.at += len;
        &self.text[self.at - len..self.at]
    }

    fn rest_of_line(&mut self) -> &'a [u8] {
        self.take(self.text[self.at..].iter().take_while(|&&byte| byte != b'\n').count())
    }

    fn word(&mut self, pos: Pos) -> Result<TokenKind> {
        let word = self.take(self.text[self.at..].iter().take_while(|&&byte| in_word(byte)).count());
        if let Some(&kind) = self.words.get(word) {
            return Ok(kind);
        }
        // The preprocessor writes letters beyond ASCII as universal character names.
        let name = if word.is_ascii() && !word.contains(&b'\\') {
            self.tokens.names.push(String::from_utf8_lossy(word).into())
        } else {
            self.tokens.names.push(literal::identifier(word, pos)?.into())
        };
        self.words.insert(word, TokenKind::Identifier(name));
        Ok(TokenKind::Identifier(name))
    }

    fn number(&mut self, pos: Pos) -> Result<TokenKind> {
        let has_separators = self.dialect.standard == Standard::C23;
        let continues = |pair: &&[u8]| {
            matches!(pair, [b'e' | b'E' | b'p' | b'P', b'+' | b'-'] | [_, b'.'])
                || in_word(pair[1])
                || has_separators && pair[1] == b'\''
        };
        let spelling = self.take(1 + self.text[self.at..].windows(2).take_while(continues).count());
        let adjoins_name =
            |last: &Token| matches!(last.kind, TokenKind::Identifier(_)) && last.pos.0 + last.len == pos.0;
        if self.tokens.list.last().is_some_and(adjoins_name) {
            fail!(pos, "a member's name cannot start with a digit");
        }
        let mut spelling = String::from_utf8_lossy(spelling);
        if has_separators {
            spelling.to_mut().retain(|letter| letter != '\'');
        }
        let number = match literal::number(&spelling, pos, self.dialect)? {
            // A suffix such as `f64` takes no second one, and keeps its type.
            double @ Number::Double(_) if self.dialect.types.single_precision_constant => {
                literal::number(&format!("{spelling}f"), pos, self.dialect).unwrap_or(double)
            }
            number => number,
        };
        self.tokens.numbers.push(number);
        Ok(TokenKind::Number(self.tokens.numbers.len() as u32 - 1))
    }

    fn quoted(&mut self, pos: Pos, prefix: usize, encoding: Encoding) -> Result<TokenKind> {
        let rest = &self.text[self.at..];
        let quote = rest[prefix];
        let mut len = prefix + 1;
        while rest.get(len) != Some(&quote) {
            match rest.get(len..) {
                Some([b'\\', escaped, ..]) => {
                    if !br#"'"?\abfnrtvxuU01234567"#.contains(escaped) {
                        let message = || format!("unknown escape sequence `\\{}`", escaped.escape_ascii());
                        self.dialect.extension(pos, message)?;
                    }
                    len += 2;
                }
                Some([byte, ..]) if *byte != b'\n' => len += 1,
                _ => fail!(pos, "missing the closing {} of this literal", char::from(quote)),
            }
        }
        decode(self.take(len + 1), encoding, pos, |_| {})?;
        match quote {
            b'"' => Ok(TokenKind::String(encoding)),
            _ if len == prefix + 1 => fail!(pos, "empty character constant"),
            _ => Ok(TokenKind::Character(encoding)),
        }
    }
}
