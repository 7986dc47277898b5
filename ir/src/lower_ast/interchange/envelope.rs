//! The outermost object, which holds the versions and the program.

use super::FORMATS;
use super::error::{Fallible, InterchangeErrorKind as Kind, fault};
use super::path::skip_value;
use super::shapes::required;
use super::wire::{Decoder, Encoder, Wire, unknown};
use crate::Position;
use crate::lower_ast::ast::{Name, Program};

const KEYS: &[&str] = &["format_version", "semantics_version", "features", "program"];

/// See [`Program::loads_whole_arrays`].
const LAST_WITH_ARRAY_LOADS: u64 = 4;

/// A value and where it stands.
struct Placed<T>(T, Position);

pub(super) fn read(input: &mut Decoder) -> Fallible<Program> {
    let start = input.reader.position();
    let (mut format, mut semantics, mut features, mut program) = (None, None, None, None);
    // A fault of shape waits until the whole text is read: bad syntax or another version may explain it.
    let mut shape = Ok(());
    let mut more = input.reader.open(*b"{}", "an object with a `format_version`")?;
    while more {
        let position = input.reader.position();
        let key = input.reader.key()?;
        let before_value = input.reader.clone();
        let outcome = match &*key {
            "format_version" => input.field(&mut format, &key, position),
            "semantics_version" => input.field(&mut semantics, &key, position),
            "features" => input.field(&mut features, &key, position),
            // After a fault, only the version can still matter.
            _ if shape.is_err() => skip_value(&mut input.reader),
            "program" => input.field(&mut program, &key, position),
            _ => Err(unknown("key", &key, position, KEYS)),
        };
        if let Some(Placed(version, position)) = format
            && !FORMATS.contains(&version)
        {
            return Err(fault(position, Kind::FormatVersion(version)));
        }
        if let Err(refusal) = outcome {
            input.reader = before_value;
            match skip_value(&mut input.reader) {
                // Nesting past the limit was met before, at the node that crosses it.
                Err(other) if matches!(other.kind, Kind::Malformed(_)) => return Err(refusal),
                skipped => skipped?,
            }
            shape = shape.and(Err(refusal));
        }
        more = input.reader.more(b'}')?;
    }
    if input.reader.peek().is_some() {
        return Err(input.reader.syntax("trailing text after the top-level value"));
    }

    // The keys of a bare program are unknown here, but what it lacks is the envelope.
    let is_bare =
        shape.as_ref().is_err_and(|refusal| matches!(refusal.kind, Kind::Unknown { suggestion: None, .. }));
    if format.is_some() || !is_bare {
        shape?;
    }
    let Placed(stated, _) = required(format, "format_version", start)?;
    let semantics: Placed<u64> = required(semantics, "semantics_version", start)?;
    let features: Vec<Placed<Name>> = required(features, "features", start)?;
    let program = required(program, "program", start)?;
    if semantics.0 != 1 {
        return Err(fault(semantics.1, Kind::SemanticsVersion(semantics.0)));
    }
    if let Some(Placed(feature, position)) = features.first() {
        return Err(fault(*position, Kind::Feature(feature.to_string())));
    }
    input.survey.fit_format(stated)?;
    Ok(Program { loads_whole_arrays: stated <= LAST_WITH_ARRAY_LOADS && input.survey.has_arrays, ..program })
}

pub(super) fn write(program: &Program) -> Fallible<String> {
    let mut output = Encoder::default();
    program.write(&mut output)?;
    let mut format = output.survey.oldest_format();
    if output.survey.has_arrays {
        match program.loads_whole_arrays {
            true => output.survey.fit_format(LAST_WITH_ARRAY_LOADS)?,
            false => format = format.max(LAST_WITH_ARRAY_LOADS + 1),
        }
    }
    Ok(format!(
        r#"{{"format_version":{format},"semantics_version":1,"features":[],"program":{}}}"#,
        output.text
    ))
}

impl<T: Wire> Wire for Placed<T> {
    fn read(input: &mut Decoder) -> Fallible<Self> {
        let position = input.reader.position();
        Ok(Placed(T::read(input)?, position))
    }

    fn write(&self, output: &mut Encoder) -> Fallible<()> {
        self.0.write(output)
    }
}
