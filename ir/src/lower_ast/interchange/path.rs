//! Walks JSON of any shape, once something has failed: to find the way to a position, or a fault of syntax.

use super::cursor::Cursor;
use super::error::{Fallible, InterchangeError, InterchangeErrorKind as Kind, fault};
use crate::lower_ast::wording::shortened;
use crate::lower_ast::{MAX_DEPTH, Malformed};
use crate::{MAX_TYPE_DEPTH, Position};

/// No node takes more than five levels of JSON, so no program within the limits nests this deep.
const MAX_NESTING: usize = 5 * (MAX_DEPTH + MAX_TYPE_DEPTH + 4) as usize;

/// Steps are left out of the middle of a path until each end is at most this many bytes long.
const PATH_END: usize = 150;

#[derive(PartialEq)]
pub(super) enum Step {
    Key(String),
    Index(usize),
}

/// The JSON path of the key or value at `position`, such as `$.program.functions[0].body[2].Return`.
///
/// The middle of a long path is left out. This reads the text up to the position, so call it only when an
/// error needs it. `None` if the position is nowhere or past the document.
pub fn path_at(source: &str, position: Position) -> Option<String> {
    let mut steps = Vec::new();
    let reached = |_: &[Step], cursor: &Cursor| cursor.position() >= position;
    // Where the text stops being JSON, the steps so far lead to the fault.
    if position.line == 0 || walk(&mut Cursor::new(source), &mut steps, reached) == Ok(false) {
        return None;
    }
    let spell = |step: &Step| match step {
        Step::Key(key) => format!(".{}", shortened(key)),
        Step::Index(index) => format!("[{index}]"),
    };
    let spelled: Vec<String> = steps.iter().map(spell).collect();
    let head = fitting(spelled.iter());
    let tail = spelled.len() - fitting(spelled[head..].iter().rev());
    let gap = if tail > head { format!(".({} more)", tail - head) } else { String::new() };
    Some(format!("${}{gap}{}", spelled[..head].concat(), spelled[tail..].concat()))
}

/// Passes a value, asking `stop` at the start of each value in it. Tells whether it stopped.
pub(super) fn walk(
    cursor: &mut Cursor,
    steps: &mut Vec<Step>,
    mut stop: impl FnMut(&[Step], &Cursor) -> bool,
) -> Fallible<bool> {
    while !stop(steps, cursor) {
        if steps.len() > MAX_NESTING {
            return Err(fault(cursor.position(), Malformed::TooDeep));
        }
        let mut next = None;
        if cursor.take(b'{') {
            next = (!cursor.take(b'}')).then(|| key(cursor)).transpose()?;
        } else if cursor.take(b'[') {
            next = (!cursor.take(b']')).then_some(Step::Index(0));
        } else if cursor.peek() == Some(b'"') {
            string(cursor)?;
        } else {
            match cursor.peek_text() {
                "" => return Err(syntax(cursor, "expected a value")),
                scalar => cursor.pass(scalar),
            }
        }
        while next.is_none() {
            next = match steps.pop() {
                Some(Step::Key(_)) if cursor.take(b',') => Some(key(cursor)?),
                Some(Step::Key(_)) if cursor.take(b'}') => None,
                Some(Step::Key(_)) => return Err(syntax(cursor, "expected `,` or `}`")),
                Some(Step::Index(index)) if cursor.take(b',') => Some(Step::Index(index + 1)),
                Some(Step::Index(_)) if cursor.take(b']') => None,
                Some(Step::Index(_)) => return Err(syntax(cursor, "expected `,` or `]`")),
                None => return Ok(false),
            };
        }
        steps.extend(next);
    }
    Ok(true)
}

fn key(cursor: &mut Cursor) -> Fallible<Step> {
    if cursor.peek() != Some(b'"') {
        return Err(syntax(cursor, "expected a key in double quotes"));
    }
    let key = string(cursor)?;
    if cursor.take(b':') { Ok(Step::Key(key)) } else { Err(syntax(cursor, "expected `:` after the key")) }
}

fn string(cursor: &mut Cursor) -> Fallible<String> {
    if let Some((content, text)) = cursor.peek_value() {
        cursor.pass(text);
        return Ok(content);
    }
    // `serde_json` points past a bad escape, so try each one to find where it starts.
    let is_escape = |text: &&str| serde_json::from_str::<char>(&format!("\"{text}\"")).is_ok();
    cursor.advance(1);
    loop {
        let rest = cursor.rest();
        let (plain, rest) =
            rest.split_at(rest.find(|next| matches!(next, ..' ' | '\\')).unwrap_or(rest.len()));
        cursor.pass(plain);
        let hex_digits = rest.strip_prefix("\\u").and_then(|digits| digits.get(..4));
        let cause = match [2, 6, 12].into_iter().filter_map(|length| rest.get(..length)).find(is_escape) {
            _ if !rest.starts_with('\\') => "unclosed string, or a control character in it",
            Some(escape) => {
                cursor.pass(escape);
                continue;
            }
            None if !rest.contains('"') => return Err(fault(cursor.position(), Kind::UnexpectedEnd)),
            None if hex_digits
                .is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit())) =>
            {
                "a `\\u` escape is half of a surrogate pair"
            }
            None => "unknown escape in a string",
        };
        return Err(syntax(cursor, cause));
    }
}

pub(super) fn syntax(cursor: &Cursor, cause: &'static str) -> Box<InterchangeError> {
    fault(cursor.position(), if cursor.peek().is_some() { Kind::Syntax(cause) } else { Kind::UnexpectedEnd })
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
