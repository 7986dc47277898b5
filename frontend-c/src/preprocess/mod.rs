//! Runs the system's preprocessor, and maps places in its output back to the user's files.

mod columns;
mod places;
mod source;

use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

pub(crate) use places::Locator;
pub use places::Preprocessed;
pub use source::Source;

use crate::{Error, Macro, Options};

/// The most text that a unit may expand to.
const MAX_BYTES: usize = 1 << 30;

/// Tells headers and programs what is left out, so that they take their portable paths.
const ENVIRONMENT: &[&str] = &[
    "-D__whale__=1",
    "-D__STDC_NO_ATOMICS__=1",
    "-D__STDC_NO_COMPLEX__=1",
    "-D__STDC_NO_THREADS__=1",
    "-U_FORTIFY_SOURCE",
    "-U__MMX__",
    "-U__SSE__",
    "-U__SSE2__",
    "-U__SIZEOF_FLOAT80__",
    "-U__SIZEOF_FLOAT128__",
];

/// Expands a source with `cc -E`. No process is started for one that has nothing to expand.
pub fn preprocess(source: &Source, options: &Options) -> Result<Preprocessed, Error> {
    let has_flags = !options.macros.is_empty() || !options.preprocessor_arguments.is_empty();
    let expanded = if has_flags || may_expand(source.text()) { Some(expand(source, options)?) } else { None };
    if expanded.as_deref().unwrap_or(source.text()).len() > MAX_BYTES {
        return Err(error_in(source, format!("the preprocessed text passes the limit of {MAX_BYTES} bytes")));
    }
    Ok(Preprocessed::new(source.clone(), expanded, options))
}

/// Whether the text may hold a directive, a trigraph, a spliced line or a predefined macro.
fn may_expand(text: &[u8]) -> bool {
    text.iter().enumerate().any(|(at, byte)| match byte {
        b'#' => true,
        b'%' | b'?' | b'_' | b'\\' => {
            let starts: [&[u8]; 8] = [b"%:", b"??", b"__", b"_Pragma", b"_LP64", b"\\\n", b"\\ ", b"\\\t"];
            starts.iter().any(|start| text[at..].starts_with(start))
        }
        _ => false,
    })
}

fn expand(source: &Source, options: &Options) -> Result<Vec<u8>, Error> {
    let mut command = Command::new("cc");
    command.env("LC_ALL", "C").args(["-E", "-x", "c"]).args(ENVIRONMENT);
    // The line markers of text that is preprocessed already are an extension themselves.
    let is_pedantic = options.pedantic_errors && source.path().extension() != Some("i".as_ref());
    command.arg(if is_pedantic { "-pedantic-errors" } else { "-w" });
    command.args(options.standard.iter().map(|standard| format!("-std={standard}")));
    for dir in &options.include_dirs {
        command.arg("-I").arg(dir);
    }
    for given in &options.macros {
        match given {
            Macro::Define(definition) => command.arg("-D").arg(definition),
            Macro::Undefine(name) => command.arg("-U").arg(name),
        };
    }
    command.args(&options.preprocessor_arguments);
    match run(command, source) {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => Err(first_error(source, &String::from_utf8_lossy(&output.stderr))),
        Err(cause) => Err(error_in(source, format!("cannot run the preprocessor `cc -E`: {cause}"))),
    }
}

/// Names the file where it can, since `#include "..."` and dependency lists start from its path.
fn run(mut command: Command, source: &Source) -> std::io::Result<Output> {
    let path = source.path();
    let looks_like_flag = source.name().starts_with(['-', '@']);
    if !looks_like_flag && path.is_file() && std::fs::read(path).is_ok_and(|bytes| bytes == source.text()) {
        return command.arg(path).output();
    }
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    command.arg("-iquote").arg(dir).arg("-");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let name = source.name().replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let input = child.stdin.take();
    std::thread::scope(|scope| {
        // A failed write means that the preprocessor has ended, and its own message says why.
        scope.spawn(|| {
            input.map(|mut input| writeln!(input, "#line 1 \"{name}\"").and(input.write_all(source.text())))
        });
        child.wait_with_output()
    })
}

/// Reads the first `FILE:LINE[:COLUMN]: [fatal ]error: MESSAGE` of the preprocessor's report.
fn first_error(source: &Source, report: &str) -> Error {
    let found =
        report.lines().find_map(|line| line.split_once(": fatal error: ").or(line.split_once(": error: ")));
    let Some((place, message)) = found else {
        return error_in(source, format!("the preprocessor failed: {}", report.trim()));
    };
    fn split_number(place: &str) -> Option<(&str, u32)> {
        let (rest, number) = place.rsplit_once(':')?;
        Some((rest, number.parse().ok()?))
    }
    let Some((rest, last)) = split_number(place) else { return error_in(source, message.into()) };
    let (file, line, column) = split_number(rest).map_or((rest, last, 1), |(file, line)| (file, line, last));
    let text = source.sibling(file);
    let shown = text.text().split(|&byte| byte == b'\n').nth(line.saturating_sub(1) as usize);
    let source_line = String::from_utf8_lossy(shown.unwrap_or_default()).into_owned();
    let column = columns::from_display_column(&source_line, column);
    Error { file: file.into(), line, column, message: message.into(), source_line }
}

fn error_in(source: &Source, message: String) -> Error {
    Error { file: source.name().into(), line: 1, column: 1, message, source_line: String::new() }
}
