//! The text of a trap.

use core::fmt::{self, Write};

use super::{Reason, Text};

/// How many of the active calls a report lists.
pub const MAX_CALLERS: usize = 64;

/// An instruction of a module as it was given, and its place in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place<'a> {
    /// The function's name.
    pub name: &'a str,
    /// The `N` of `@fN`.
    pub function: u32,
    /// The `N` of `%bN`.
    pub block: u32,
    /// The position in the block.
    pub index: u32,
    /// The `N` of the result `%vN`.
    pub result: Option<u32>,
    /// File, line and column.
    pub source: Option<(&'a str, u32, u32)>,
    /// The `N` of the source node `@nN`.
    pub origin: Option<u64>,
}

impl Place<'_> {
    /// Writes `@f1 %b0 instruction 2 (%v1)`.
    pub fn write_site(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "@f{} %b{} instruction {}", self.function, self.block, self.index)?;
        self.result.map_or(Ok(()), |result| write!(out, " (%v{result})"))
    }

    /// Writes the name and the place in the source.
    pub fn write_source(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", Text(self.name))?;
        if let Some((file, line, column)) = self.source {
            write!(out, " at {}:{line}:{column}", Text(file))?;
        }
        self.origin.map_or(Ok(()), |origin| write!(out, " original @n{origin}"))
    }
}

/// The allocation that a bad pointer belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AllocationReport<'a> {
    /// Its size in bytes.
    pub size: u64,
    /// The offset that was tried.
    pub offset: i64,
    /// The instruction or storage item that made it; `None` for memory that the host lent.
    pub made: Option<Place<'a>>,
    /// The call that freed it, if it is a heap block that has ended.
    pub freed: Option<Place<'a>>,
}

/// All that is told of a trap.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    /// Why.
    pub reason: Reason<'a>,
    /// Where.
    pub place: Place<'a>,
    /// The text of that line of the source, if the file is at hand.
    pub line: Option<&'a str>,
    /// What a bad pointer pointed to.
    pub allocation: Option<AllocationReport<'a>>,
    /// The active calls, innermost first.
    pub callers: &'a [Place<'a>],
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("trap at ")?;
        self.place.write_site(out)?;
        write!(out, ": {}\n  in ", self.reason)?;
        self.place.write_source(out)?;
        if let (Some(line), Some((_, _, column))) = (self.line, self.place.source) {
            write_excerpt(out, line, column)?;
        }
        if let Some(AllocationReport { size, offset, made, freed }) = self.allocation {
            let plural = if size == 1 { "" } else { "s" };
            write!(out, "\n  offset {offset} of an allocation of {size} byte{plural}")?;
            if let Some(made) = made {
                out.write_str(", allocated by ")?;
                made.write_source(out)?;
            }
            if let Some(freed) = freed {
                out.write_str("\n  freed by ")?;
                freed.write_source(out)?;
            }
        }
        for run in self.callers.chunk_by(|inner, outer| inner == outer) {
            out.write_str("\n  called from ")?;
            run[0].write_site(out)?;
            out.write_str(" in ")?;
            run[0].write_source(out)?;
            if run.len() > 1 {
                write!(out, " ({} times)", run.len())?;
            }
        }
        if self.callers.len() == MAX_CALLERS {
            write!(out, "\n  (the innermost {MAX_CALLERS} calls are shown)")?;
        }
        Ok(())
    }
}

/// Shows the part of a line around a column, with a caret under that column.
fn write_excerpt(out: &mut fmt::Formatter, line: &str, column: u32) -> fmt::Result {
    const BEFORE: usize = 60;
    const WIDTH: usize = 110;
    let caret = (column as usize).saturating_sub(1);
    let indent = line.chars().take(caret).take_while(|letter| letter.is_whitespace()).count();
    let start = indent.max(caret.saturating_sub(BEFORE));
    out.write_str("\n    | ")?;
    for letter in line.trim_end().chars().skip(start).take(WIDTH) {
        out.write_char(if letter.is_control() { ' ' } else { letter })?;
    }
    write!(out, "\n    | {:1$}^", "", caret - start)
}
