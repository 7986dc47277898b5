//! The outermost object, which holds the versions and the program.

use serde::Deserialize;

use super::context::Context;
use super::cursor::Cursor;
use super::error::{Fallible, InterchangeError, InterchangeErrorKind as Kind, fault};
use super::path::{Step, syntax, walk};
use super::refusal::{Refused, mismatch};
use super::strict::Strict;
use super::{FORMATS, NATIVE};
use crate::lower_ast::ast::Program;

/// See [`Program::loads_whole_arrays`].
const LAST_WITH_ARRAY_LOADS: u64 = 4;
const NATIVE_FORMAT: u64 = 5;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope {
    format_version: u64,
    semantics_version: u64,
    features: Vec<String>,
    program: Program,
}

pub(super) fn read(source: &str) -> Fallible<Program> {
    let mut cursor = Cursor::new(source);
    let mut json = serde_json::Deserializer::from_str(cursor.rest());
    json.disable_recursion_limit();
    let (envelope, context) = Context::around(|| match cursor.peek() {
        Some(b'{') => Envelope::deserialize(Strict(&mut json, &mut cursor)),
        _ => Err(mismatch(&cursor, "an object with a `format_version`")),
    });
    let Ok(Envelope { format_version: stated, semantics_version, features, program }) =
        json.end().or(Err(Refused)).and(envelope)
    else {
        return Err(root_cause(source, context.fault.unwrap_or_else(|| syntax(&cursor, "unexpected text"))));
    };
    let key = |name: &str| Step::Key(name.into());
    if !FORMATS.contains(&stated) {
        return Err(fault_at(source, &[key("format_version")], Kind::FormatVersion(stated)));
    }
    if semantics_version != 1 {
        return Err(fault_at(source, &[key("semantics_version")], Kind::SemanticsVersion(semantics_version)));
    }
    if let Some(index) = features.iter().position(|feature| feature != NATIVE) {
        return Err(fault_at(
            source,
            &[key("features"), Step::Index(index)],
            Kind::Feature(features[index].clone()),
        ));
    }
    let native = !features.is_empty();
    if native && stated < NATIVE_FORMAT {
        let kind = Kind::NewerNode { node: NATIVE, stated, required: NATIVE_FORMAT };
        return Err(fault_at(source, &[key("features"), Step::Index(0)], kind));
    }
    context.fit_format(stated)?;
    fit_features(&context, native)?;
    Ok(Program {
        loads_whole_arrays: stated <= LAST_WITH_ARRAY_LOADS && context.has_arrays,
        native,
        ..program
    })
}

fn fit_features(context: &Context, native: bool) -> Fallible<()> {
    let stray = context.native.filter(|_| !native);
    stray.map_or(Ok(()), |(what, position)| Err(fault(position, Kind::NeedsNative(what))))
}

fn fault_at(source: &str, path: &[Step], kind: Kind) -> Box<InterchangeError> {
    let mut cursor = Cursor::new(source);
    _ = walk(&mut cursor, &mut Vec::new(), |steps, _| steps == path);
    fault(cursor.position(), kind)
}

/// Another version or bad syntax may explain a fault of shape, wherever in the text they stand.
fn root_cause(source: &str, refusal: Box<InterchangeError>) -> Box<InterchangeError> {
    let mut cursor = Cursor::new(source);
    let (start, mut format) = (cursor.position(), None);
    let walked = walk(&mut cursor, &mut Vec::new(), |steps, cursor| {
        if matches!(steps, [Step::Key(key)] if key == "format_version") {
            format = format.or(cursor.peek_value::<u64>().map(|(format, _)| format));
        }
        format.is_some_and(|format| !FORMATS.contains(&format))
    });
    cursor.skip_space();
    match (walked, format) {
        (Ok(true), Some(format)) => fault(cursor.position(), Kind::FormatVersion(format)),
        // Nesting past the limit was met before, at the node that crosses it.
        (Err(other), _) if matches!(other.kind, Kind::Malformed(_)) => refusal,
        (Err(bad_syntax), _) => bad_syntax,
        _ if cursor.peek().is_some() => syntax(&cursor, "trailing text after the top-level value"),
        // The keys of a bare program are unknown here, but what it lacks is the envelope.
        (_, None) if matches!(refusal.kind, Kind::Unknown { suggestion: None, .. }) => {
            fault(start, Kind::MissingKey("format_version"))
        }
        _ => refusal,
    }
}

pub(super) fn write(program: &Program) -> Fallible<String> {
    // Only a node's own checks can fail, and they leave their fault in the context.
    let (text, mut context) = Context::around(|| serde_json::to_string(program).unwrap_or_default());
    if let Some(refusal) = context.fault {
        return Err(refusal);
    }
    if !(program.types.is_empty() && program.variables.is_empty() && program.attributes.is_empty()) {
        context.native.get_or_insert(("a list of types, variables or attributes", Default::default()));
    }
    fit_features(&context, program.native)?;
    let (mut format, features) = match program.native {
        true => (NATIVE_FORMAT, format!("{NATIVE:?}")),
        false => (context.oldest_format(), String::new()),
    };
    if context.has_arrays {
        match program.loads_whole_arrays {
            true => context.fit_format(LAST_WITH_ARRAY_LOADS)?,
            false => format = format.max(LAST_WITH_ARRAY_LOADS + 1),
        }
    }
    Ok(format!(
        r#"{{"format_version":{format},"semantics_version":1,"features":[{features}],"program":{text}}}"#
    ))
}
