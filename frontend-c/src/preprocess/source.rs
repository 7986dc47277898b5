//! The text of one file, in the form that every later stage expects.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A C file's name and contents. Cloning one is cheap.
#[derive(Clone, Debug)]
pub struct Source {
    path: PathBuf,
    text: Arc<[u8]>,
}

impl Source {
    /// What the preprocessor's lists of dependencies call a source that it could not read by name.
    pub const PIPE: &str = "/dev/fd/0";

    /// Takes the contents of the file at `path`, which need not exist.
    ///
    /// A byte order mark is honoured (UTF-8 or UTF-16), and CRLF becomes LF. Other bytes are kept as they
    /// are, so comments and strings may be in any 8-bit encoding.
    pub fn new(path: impl Into<PathBuf>, contents: impl AsRef<[u8]>) -> Self {
        let mut text = match contents.as_ref() {
            [0xef, 0xbb, 0xbf, rest @ ..] => Cow::Borrowed(rest),
            [0xff, 0xfe, rest @ ..] => from_utf16(rest, u16::from_le_bytes).into(),
            [0xfe, 0xff, rest @ ..] => from_utf16(rest, u16::from_be_bytes).into(),
            plain => plain.into(),
        };
        if text.contains(&b'\r') {
            let kept = (0..text.len()).filter(|&at| !text[at..].starts_with(b"\r\n"));
            text = kept.map(|at| if text[at] == b'\r' { b'\n' } else { text[at] }).collect();
        }
        Source { path: path.into(), text: text.into() }
    }

    /// The path as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn name(&self) -> Cow<'_, str> {
        self.path.to_string_lossy()
    }

    pub(crate) fn text(&self) -> &[u8] {
        &self.text
    }

    /// Whether the preprocessor would find this text in the file. It copes with CRLF and UTF-8's mark.
    pub(super) fn is_on_disk(&self) -> bool {
        let holds_text = |bytes: Vec<u8>| {
            !matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
                && Source::new("", bytes).text == self.text
        };
        self.path.is_file() && std::fs::read(&self.path).is_ok_and(holds_text)
    }

    /// A file that the preprocessor names while it expands this one; empty if it is not a readable file.
    pub(super) fn sibling(&self, name: &str) -> Source {
        if name == self.name() {
            return self.clone();
        }
        let contents = Path::new(name).is_file().then(|| std::fs::read(name).ok());
        Source::new(name, contents.flatten().unwrap_or_default())
    }
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Vec<u8> {
    let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16_lossy(&units).into_bytes()
}
