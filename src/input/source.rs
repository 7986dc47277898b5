//! An input's bytes, and the text that they spell.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use ir::Position;

use crate::{Diagnostic, Error, Excerpt};

/// The language of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The AST as JSON.
    Json,
    /// Text IR.
    Wir,
    /// C.
    C,
}

impl Format {
    /// The format that a path's extension names, in any letter case.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "json" => Some(Format::Json),
            "wir" => Some(Format::Wir),
            "c" => Some(Format::C),
            _ => None,
        }
    }
}

/// One input, not yet parsed.
#[derive(Clone, Debug)]
pub struct Source {
    pub(super) path: PathBuf,
    pub(super) format: Format,
    pub(super) bytes: Vec<u8>,
}

impl Source {
    /// Takes the contents of a file that need not exist; errors and traps will name `path`.
    ///
    /// The text is UTF-8, or UTF-16 with a byte order mark.
    pub fn new(path: impl Into<PathBuf>, format: Format, contents: impl Into<Vec<u8>>) -> Self {
        Source { path: path.into(), format, bytes: contents.into() }
    }

    /// Its language.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The same input, for the single stages of the C front end.
    #[cfg(feature = "c")]
    pub fn to_c(&self) -> frontend_c::Source {
        frontend_c::Source::new(&self.path, &self.bytes)
    }

    pub(super) fn name(&self) -> Cow<'_, str> {
        self.path.to_string_lossy()
    }

    pub(super) fn text(&self) -> Result<Cow<'_, str>, Error> {
        let (text, encoding, malformed) = UTF_8.decode(&self.bytes);
        if malformed { Err(self.malformed(&text, encoding)) } else { Ok(text) }
    }

    fn malformed(&self, text: &str, encoding: &'static Encoding) -> Error {
        let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        let (line, last) = (1..).zip(before.split('\n')).last().unwrap_or((1, ""));
        let position = Position { line, column: last.chars().count() as u32 + 1 };
        self.refusal(format_args!("the input is not valid {}", encoding.name()), text, position)
    }

    /// An error at a position of this input, whose text is `text`.
    pub(super) fn refusal(&self, message: impl std::fmt::Display, text: &str, position: Position) -> Error {
        let mut diagnostic = Diagnostic::new(message, Some((&self.name(), position)));
        let line = (position.line as usize).checked_sub(1).and_then(|index| text.split('\n').nth(index));
        diagnostic.excerpt = line.map(|line| Excerpt::new(line, position.column));
        if self.format == Format::Json {
            diagnostic.json_path = ir::lower_ast::interchange::path_at(text, position);
        }
        Error::Input(diagnostic)
    }
}
