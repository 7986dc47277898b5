//! Preprocessed text, and the file, line and column that each of its bytes came from.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Source, columns};
use crate::dialect::Dialect;
use crate::error::{Fault, Pos};
use crate::{Error, Options};

/// A translation unit after preprocessing. Cloning one is cheap.
#[derive(Clone, Debug)]
pub struct Preprocessed(Arc<Unit>);

#[derive(Debug)]
struct Unit {
    source: Source,
    /// Absent if the source needed no preprocessor.
    expanded: Option<Vec<u8>>,
    log: Vec<u8>,
    headers: Vec<PathBuf>,
    dialect: Dialect,
    zero_unset: bool,
    files: Vec<String>,
    spans: Vec<LineSpan>,
}

/// The text that one line of a file became. The preprocessor may break it up with line markers.
#[derive(Clone, Copy, Debug)]
struct LineSpan {
    start: u32,
    end: u32,
    file: usize,
    line: u32,
}

impl Preprocessed {
    pub(super) fn new(source: Source, expanded: Option<Vec<u8>>, log: Vec<u8>, options: &Options) -> Self {
        let (mut dialect, zero_unset) = (Dialect::new(options), options.zero_unset);
        let mut files = vec![source.name().into_owned()];
        let mut numbers = FxHashMap::from_iter([(files[0].clone(), 0)]);
        let mut spans: Vec<LineSpan> = Vec::new();
        let mut headers = Vec::new();
        let (mut start, mut file, mut line) = (0, 0, 1u32);
        for text in expanded.as_deref().unwrap_or(source.text()).split(|&byte| byte == b'\n') {
            let end = start + text.len() as u32;
            if let Some(marker) = LineMarker::read(text) {
                match (dialect.exempt.last_mut().filter(|last| last.end == Pos::END), marker.is_system) {
                    (None, true) => dialect.exempt.push(Pos(start)..Pos::END),
                    (Some(open), false) => open.end = Pos(start),
                    _ => {}
                }
                line = marker.line;
                let name = marker.file.to_string_lossy().into_owned();
                headers.extend(marker.is_included.then_some(marker.file));
                file = *numbers.entry(name).or_insert_with_key(|name| {
                    files.push(name.clone());
                    files.len() - 1
                });
            } else {
                match spans.last_mut() {
                    _ if text.is_empty() => {}
                    Some(last) if (last.file, last.line) == (file, line) => last.end = end,
                    _ => spans.push(LineSpan { start, end, file, line }),
                }
                line = line.saturating_add(1);
            }
            start = end + 1;
        }
        Preprocessed(Arc::new(Unit { source, expanded, log, headers, dialect, zero_unset, files, spans }))
    }

    /// The text, with the preprocessor's line markers.
    pub fn text(&self) -> &[u8] {
        self.0.expanded.as_deref().unwrap_or(self.0.source.text())
    }

    /// The files that were included, perhaps more than once each.
    pub fn headers(&self) -> &[PathBuf] {
        &self.0.headers
    }

    /// What the preprocessor said beside the text, as it does for `-v` and `-H`.
    pub fn log(&self) -> &[u8] {
        &self.0.log
    }

    pub(crate) fn zero_unset(&self) -> bool {
        self.0.zero_unset
    }

    pub(crate) fn dialect(&self) -> &Dialect {
        &self.0.dialect
    }

    pub(crate) fn explain(&self, fault: Fault) -> Error {
        let mut locator = Locator::new(self);
        let (file, ir::Position { line, column }) = locator.locate(fault.pos);
        let source_line = String::from_utf8_lossy(locator.original_line(file, line)).into_owned();
        Error { file: self.0.files[file].clone(), line, column, message: fault.message.into(), source_line }
    }

    /// The names of the files, by the numbers that [`Locator::locate`] gives.
    pub(crate) fn files(&self) -> &[String] {
        &self.0.files
    }
}

/// A line of the form `# LINE "FILE" FLAGS`.
struct LineMarker {
    line: u32,
    file: PathBuf,
    /// Whether an `#include` enters the file here.
    is_included: bool,
    /// Whether what follows comes from a system header, perhaps by way of a macro.
    is_system: bool,
}

impl LineMarker {
    fn read(text: &[u8]) -> Option<LineMarker> {
        let text = text.strip_prefix(b"# ")?;
        let (line, rest) = text.split_at(text.iter().position(|&byte| byte == b' ')?);
        let rest = rest.strip_prefix(b" \"")?;
        let (quoted, flags) = rest.split_at(rest.iter().rposition(|&byte| byte == b'"')?);
        let mut bytes = quoted.iter().copied();
        let file = std::iter::from_fn(|| match bytes.next()? {
            b'\\' => bytes.next().map(|escaped| if escaped == b'n' { b'\n' } else { escaped }),
            plain => Some(plain),
        });
        Some(LineMarker {
            line: str::from_utf8(line).ok()?.parse().ok()?,
            file: OsString::from_vec(file.collect()).into(),
            is_included: flags.contains(&b'1'),
            is_system: flags.contains(&b'3'),
        })
    }
}

/// Looks up many places, reading each file and aligning each line only once.
pub(crate) struct Locator<'a> {
    unit: &'a Preprocessed,
    /// By file: its text and the offset of each line.
    originals: FxHashMap<usize, (Source, Vec<usize>)>,
    /// By span: the result of [`columns::align`].
    alignments: Vec<Option<Vec<(u32, u32)>>>,
    /// The span of the last look-up. The next is likely to be near it.
    latest: usize,
}

impl<'a> Locator<'a> {
    pub fn new(unit: &'a Preprocessed) -> Self {
        Locator {
            unit,
            originals: FxHashMap::default(),
            alignments: vec![None; unit.0.spans.len()],
            latest: 0,
        }
    }

    /// The number of the file that `pos` came from, and the place in it.
    pub fn locate(&mut self, pos: Pos) -> (usize, ir::Position) {
        let unit = self.unit;
        let spans = &unit.0.spans;
        let holds = |&index: &usize| spans.get(index).is_some_and(|it| (it.start..=it.end).contains(&pos.0));
        let search = || spans.partition_point(|span| span.start <= pos.0).saturating_sub(1);
        let index = (self.latest..self.latest + 3).find(holds).unwrap_or_else(search);
        self.latest = index;
        let Some(&LineSpan { start, end, file, line }) = spans.get(index) else {
            return (0, ir::Position { line: 1, column: 1 });
        };
        if self.alignments[index].is_none() {
            let expanded = &unit.text()[start as usize..end as usize];
            let alignment = columns::align(expanded, self.original_line(file, line));
            self.alignments[index] = Some(alignment);
        }
        let (alignment, offset) =
            (self.alignments[index].as_deref().unwrap_or_default(), pos.0.min(end).saturating_sub(start));
        let column = match alignment.partition_point(|&(from, _)| from <= offset).checked_sub(1) {
            Some(found) => alignment[found].1,
            None => offset + 1,
        };
        (file, ir::Position { line: line.max(1), column })
    }

    fn original_line(&mut self, file: usize, line: u32) -> &[u8] {
        let unit = &self.unit.0;
        let (source, starts) = self.originals.entry(file).or_insert_with(|| {
            let source = unit.source.sibling(&unit.files[file]);
            let breaks = source.text().iter().enumerate().filter(|&(_, &byte)| byte == b'\n');
            let starts = [0].into_iter().chain(breaks.map(|(at, _)| at + 1)).chain([source.text().len() + 1]);
            let starts = starts.collect();
            (source, starts)
        });
        match starts.get(line.saturating_sub(1) as usize..) {
            Some(&[start, next, ..]) => &source.text()[start..next - 1],
            _ => &[],
        }
    }
}
