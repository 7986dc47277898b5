//! Puts what the derived code refuses into our words, with a position.

use std::fmt::Display;

use super::context::{Context, start};
use super::cursor::Cursor;
use super::error::{InterchangeErrorKind as Kind, fault};
use crate::Position;
use crate::lower_ast::wording::{Quoted, nearest};

pub(super) type Names = &'static [&'static str];

/// Stops serde. The cause is in the [`Context`], or is put there by the value that this reaches first.
#[derive(Debug, thiserror::Error)]
#[error("refused")]
pub(super) struct Refused;

impl serde::de::Error for Refused {
    fn custom<T: Display>(_: T) -> Self {
        Refused
    }

    fn unknown_field(key: &str, expected: Names) -> Self {
        refuse(start().0, unknown("key", key, expected))
    }

    fn duplicate_field(key: &'static str) -> Self {
        refuse(start().0, Kind::DuplicateKey(key.into()))
    }

    fn missing_field(key: &'static str) -> Self {
        refuse(start().0, Kind::MissingKey(key))
    }
}

/// Records a fault, unless one came before it.
#[cold]
pub(super) fn refuse(position: Position, kind: impl Into<Kind>) -> Refused {
    Context::with(|context| _ = context.fault.get_or_insert_with(|| fault(position, kind)));
    Refused
}

/// The next value is not what the format has there.
#[cold]
pub(super) fn mismatch(cursor: &Cursor, expected: &'static str) -> Refused {
    let found = match cursor.peek() {
        _ if has_fault() => return Refused,
        Some(b'{') => "an object".into(),
        Some(b'[') => "an array".into(),
        Some(b'"') => "a string".into(),
        Some(b't' | b'f') => "a boolean".into(),
        Some(b'n') => "null".into(),
        _ => format!("the number {}", Quoted(cursor.peek_text())),
    };
    refuse(cursor.position(), Kind::Expected { expected, found })
}

/// The string or object at `first` is not one of the `tags`, and reading it got as far as `last`.
#[cold]
pub(super) fn bad_variant(
    mut first: Cursor,
    last: &mut Cursor,
    expected: &'static str,
    tags: Names,
) -> Refused {
    if has_fault() {
        return Refused;
    }
    let (position, has_data) = (first.position(), first.take(b'{'));
    let Some((name, _)) = first.peek_value::<String>() else {
        return refuse(position, Kind::Expected { expected, found: "an empty object".into() });
    };
    let Some(tag) = tags.iter().find(|&&tag| tag == name) else {
        let without_article = expected.split_once(' ').map_or(expected, |(_, noun)| noun);
        return refuse(first.position(), unknown(without_article, &name, tags));
    };
    match (last.seek(), last.peek_value::<String>()) {
        (position, Some((key, _))) if has_data && key == name => refuse(position, Kind::DuplicateKey(key)),
        (position, Some((key, _))) if has_data => {
            let found = format!("the second key {}", Quoted(key));
            refuse(position, Kind::Expected { expected: "one key in a variant", found })
        }
        _ => refuse(position, Kind::MissingData(tag)),
    }
}

fn has_fault() -> bool {
    Context::with(|context| context.fault.is_some()) == Some(true)
}

fn unknown(what: &'static str, name: &str, expected: Names) -> Kind {
    Kind::Unknown { what, name: name.into(), expected, suggestion: nearest(name, expected.iter().copied()) }
}
