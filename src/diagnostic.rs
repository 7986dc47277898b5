//! A fault in a module, and its place in the source.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use runtime::trap::Text;

/// A fault in a module, and its place.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The cause, on one line.
    pub message: String,
    /// Where the fault is.
    pub place: Option<SourcePlace>,
    /// The text around that place, if it was at hand.
    pub excerpt: Option<Excerpt>,
    /// The way to the node in a JSON input, such as `$.program.functions[0].body[2]`.
    pub json_path: Option<String>,
}

/// A position in a file. It prints as `FILE:LINE:COLUMN`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourcePlace {
    /// The file, as the module names it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column in Unicode scalars, from 1.
    pub column: u32,
}

/// The part of a line around a column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// The line, or a stretch of it if it is long.
    pub text: String,
    /// The byte offset of the column in `text`.
    pub offset: usize,
}

impl Diagnostic {
    /// Messages quote names and types from the input, which may be of any length.
    const LONGEST_MESSAGE: usize = 1000;

    pub(crate) fn new(message: impl fmt::Display, place: Option<(&str, ir::Position)>) -> Box<Self> {
        let mut message = Text(&message.to_string()).to_string();
        if message.len() > Self::LONGEST_MESSAGE {
            let half = Self::LONGEST_MESSAGE / 2;
            let middle = message.floor_char_boundary(half)..message.ceil_char_boundary(message.len() - half);
            message.replace_range(middle, " ... ");
        }
        let place = place.filter(|(_, position)| position.line != 0);
        let place =
            place.map(|(file, at)| SourcePlace { file: file.into(), line: at.line, column: at.column });
        Box::new(Diagnostic { message, place, excerpt: None, json_path: None })
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)?;
        self.place.iter().try_for_each(|place| write!(out, "\n  at {place}"))?;
        self.json_path.iter().try_for_each(|path| write!(out, "\n  at {path}"))
    }
}

impl SourcePlace {
    /// How far into a file a line is looked for.
    const SEARCHED_BYTES: u64 = 256 << 20;

    /// Reads the line from the file, if that is an ordinary file of text.
    pub fn read_line(&self) -> Option<String> {
        // Opening a pipe, or reading a device or a file of the kernel (which has no length), could block.
        Path::new(&self.file).metadata().ok().filter(|file| file.is_file() && file.len() > 0)?;
        let reader = BufReader::new(File::open(&self.file).ok()?.take(Self::SEARCHED_BYTES));
        let line = reader.split(b'\n').nth(self.line.checked_sub(1)? as usize)?.ok()?;
        let line = String::from_utf8(line).ok().filter(|line| !line.contains('\0'))?;
        Some(line.trim_start_matches('\u{feff}').trim_end().to_owned())
    }
}

impl fmt::Display for SourcePlace {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}:{}", Text(&self.file), self.line, self.column)
    }
}

impl Excerpt {
    /// How many characters are kept on each side of the column.
    const REACH: usize = 200;

    /// Cuts out the part of `line` around a column, which counts Unicode scalars from 1.
    pub fn new(line: &str, column: u32) -> Self {
        let column = (column as usize).saturating_sub(1);
        let before = column.min(Self::REACH);
        let text: String = line.trim_end().chars().skip(column - before).take(before + Self::REACH).collect();
        let offset = text.char_indices().nth(before).map_or(text.len(), |(offset, _)| offset);
        Excerpt { text, offset }
    }
}
