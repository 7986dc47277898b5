//! Runs the system's preprocessor, and maps places in its output back to the user's files.

mod columns;
mod places;
mod queries;
mod source;

use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

pub(crate) use places::Locator;
pub use places::Preprocessed;
pub use source::Source;

use crate::{Error, Language, Macro, Options, arch};

/// The most text that a unit may expand to.
const MAX_BYTES: usize = 1 << 30;

/// Tells headers and programs what is left out, so that they take their portable paths.
const ENVIRONMENT: &[&str] = &[
    "-D__STDC_NO_COMPLEX__=1",
    "-U__GCC_IEC_559_COMPLEX",
    "-D__GCC_IEC_559_COMPLEX=0",
    "-U__SIZEOF_FLOAT80__",
    "-U__SIZEOF_FLOAT128__",
];

/// Macros by which programs find types and built-in functions that Whale lacks.
const WITHHELD_MACROS: &str = "__FLT16_MANT_DIG__ __FLT16_MAX__ __BFLT16_MANT_DIG__ __BFLT16_MAX__ \
    __FLT128_MANT_DIG__ __FLT128_MAX__ __FLOAT128__ __DEC32_MANT_DIG__ __DEC64_MANT_DIG__ __DEC128_MANT_DIG__ \
    __DECIMAL_BID_FORMAT__ __BITINT_MAXWIDTH__ __HAVE_SPECULATION_SAFE_VALUE __GCC_HAVE_DWARF2_CFI_ASM";

/// The standard where none is given, whichever the system's `cc` would choose.
const DEFAULT_STANDARD: &str = "gnu17";

/// Expands a source with `cc -E`. No process is started for one that has nothing to expand.
pub fn preprocess(source: &Source, options: &Options) -> Result<Preprocessed, Error> {
    let has_flags = !options.macros.is_empty() || !options.preprocessor_arguments.is_empty();
    let is_needed = options.language != Language::Preprocessed && (has_flags || may_expand(source.text()));
    let output = is_needed.then(|| expand(source, options)).transpose()?;
    if output.as_ref().map_or(source.text(), |it| &it.stdout).len() > MAX_BYTES {
        return Err(error_in(source, format!("the preprocessed text passes the limit of {MAX_BYTES} bytes")));
    }
    let (expanded, log) = output.map(|it| (it.stdout, it.stderr)).unzip();
    Ok(Preprocessed::new(source.clone(), expanded, log.unwrap_or_default(), options))
}

/// Has the system's `cc` look for the warnings that a `-Werror` among [`Options::preprocessor_arguments`]
/// makes fatal, and gives the first. Whale has no warnings of its own.
pub fn check_warnings(source: &Source, options: &Options) -> Result<(), Error> {
    // gcc would warn that it has no such sanitizer. Its own macros stay, as projects are free of warnings with those.
    let own_attributes = ["no_sanitize(...)", "__no_sanitize__(...)", "no_sanitize_memory"];
    let mut command =
        system_compiler(own_attributes.iter().map(|name| format!("-D{name}=__unused__")), options);
    command.args(["-fsyntax-only", "-Wno-variadic-macros"]);
    finish(command, source).map(drop)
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

fn expand(source: &Source, options: &Options) -> Result<Output, Error> {
    let withheld = [WITHHELD_MACROS, arch::macros::WITHHELD].into_iter().flat_map(str::split_whitespace);
    let environment =
        ENVIRONMENT.iter().map(|&flag| flag.into()).chain(withheld.map(|name| format!("-U{name}")));
    let mut command = system_compiler(environment, options);
    // `check_warnings` sees to `-Werror`.
    command.args(["-E", "-Wno-error", if options.pedantic_errors { "-pedantic-errors" } else { "-w" }]);
    command.args(queries::flags());
    finish(command, source)
        .map(|output| Output { stderr: queries::without_warnings(&output.stderr), ..output })
}

/// `environment` comes first, so that the user's flags can overrule it.
fn system_compiler(environment: impl Iterator<Item = String>, options: &Options) -> Command {
    let mut command = Command::new("cc");
    command.env("LC_ALL", "C").args(["-x", options.language.name(), "-D__whale__=1"]).args(environment);
    if options.language != Language::Assembly {
        // Before version 14, gcc knows C23 only by its working title.
        let standard = options.standard.as_deref().unwrap_or(DEFAULT_STANDARD).replace("23", "2x");
        command.arg(format!("-std={standard}")).args(options.types.flags());
        command.args(options.symbols.gnu89_inline.then_some("-fgnu89-inline"));
    }
    for dir in &options.include_dirs {
        command.arg("-I").arg(dir);
    }
    for given in &options.macros {
        match given {
            Macro::Define(definition) => command.arg("-D").arg(definition),
            Macro::Undefine(name) => command.arg("-U").arg(name),
        };
    }
    // Fortified headers would call the C library by names that it is not described under.
    command.args(&options.preprocessor_arguments).arg("-U_FORTIFY_SOURCE");
    command
}

fn finish(command: Command, source: &Source) -> Result<Output, Error> {
    match run(command, source) {
        Ok(output) if output.status.success() => Ok(output),
        Ok(output) => Err(first_error(source, &String::from_utf8_lossy(&output.stderr))),
        Err(cause) => Err(error_in(source, format!("cannot run the preprocessor `cc -E`: {cause}"))),
    }
}

/// Names the file where it can, since `#include "..."` and dependency lists start from its path.
fn run(mut command: Command, source: &Source) -> std::io::Result<Output> {
    let path = source.path();
    if source.is_on_disk() {
        let looks_like_flag = source.name().starts_with(['-', '@']);
        return command.arg(Path::new(if looks_like_flag { "." } else { "" }).join(path)).output();
    }
    match path.parent().filter(|dir| !dir.as_os_str().is_empty()) {
        // The headers of `-` are looked for in the current folder first, whatever the flags say.
        Some(dir) => command.arg("-iquote").arg(dir).arg(Source::PIPE),
        None => command.arg("-"),
    };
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
