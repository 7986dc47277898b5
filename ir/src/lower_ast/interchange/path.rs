//! Walks JSON of any shape: to pass over a value that did not decode, and to find the way to a position.

use std::borrow::Cow;

use super::error::{Fallible, fault};
use super::reader::Reader;
use crate::lower_ast::wording::shortened;
use crate::lower_ast::{MAX_DEPTH, Malformed};
use crate::{MAX_TYPE_DEPTH, Position};

/// No node takes more than four levels of JSON, so no program within the limits nests this deep.
const MAX_NESTING: usize = 4 * (MAX_DEPTH + MAX_TYPE_DEPTH + 4) as usize;

/// Steps are left out of the middle of a path until each end is at most this many bytes long.
const PATH_END: usize = 150;

enum Step<'a> {
    Key(Cow<'a, str>),
    Index(usize),
}

/// The JSON path of the key or value at `position`, such as `$.program.functions[0].body[2].Return`.
///
/// The middle of a long path is left out. This reads the text up to the position, so call it only when an
/// error needs it. `None` if the position is nowhere or past the document.
pub fn path_at(source: &str, position: Position) -> Option<String> {
    let mut steps = Vec::new();
    let mut reader = Reader::new(source);
    // Where the text stops being JSON, the steps so far lead to the fault.
    if position.line == 0 || walk(&mut reader, &mut steps, Some(position)).is_ok_and(|found| !found) {
        return None;
    }
    let spelled: Vec<String> = steps.iter().map(Step::spelled).collect();
    let head = fitting(spelled.iter());
    let tail = spelled.len() - fitting(spelled[head..].iter().rev());
    let gap = if tail > head { format!(".({} more)", tail - head) } else { String::new() };
    Some(format!("${}{gap}{}", spelled[..head].concat(), spelled[tail..].concat()))
}

/// Passes the next value, checking its syntax.
pub(super) fn skip_value(reader: &mut Reader) -> Fallible<()> {
    walk(reader, &mut Vec::new(), None).map(drop)
}

/// Passes the next value, or stops at `goal` with the way to it in `steps`. Tells whether it stopped.
fn walk<'a>(reader: &mut Reader<'a>, steps: &mut Vec<Step<'a>>, goal: Option<Position>) -> Fallible<bool> {
    let reached = |reader: &Reader| goal.is_some_and(|goal| reader.position() >= goal);
    while !reached(reader) {
        if steps.len() > MAX_NESTING {
            return Err(fault(reader.position(), Malformed::TooDeep));
        }
        let mut next = match reader.peek() {
            Some(b'{') => reader.open(*b"{}", "")?.then(|| reader.key()).transpose()?.map(Step::Key),
            Some(b'[') => reader.open(*b"[]", "")?.then_some(Step::Index(0)),
            _ => reader.skip_scalar().map(|()| None)?,
        };
        while next.is_none() {
            next = match steps.pop() {
                Some(Step::Key(_)) => reader.more(b'}')?.then(|| reader.key()).transpose()?.map(Step::Key),
                Some(Step::Index(index)) => reader.more(b']')?.then_some(Step::Index(index + 1)),
                None => return Ok(false),
            };
        }
        steps.extend(next);
    }
    Ok(true)
}

/// How many of the steps fit into one end of a path.
fn fitting<'a>(steps: impl Iterator<Item = &'a String>) -> usize {
    let mut length = 0;
    steps
        .take_while(|step| {
            length += step.len();
            length <= PATH_END
        })
        .count()
}

impl Step<'_> {
    fn spelled(&self) -> String {
        match self {
            Step::Key(key) => format!(".{}", shortened(key)),
            Step::Index(index) => format!("[{index}]"),
        }
    }
}
