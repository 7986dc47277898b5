//! Writes errors and traps to standard error, for people or as JSON.

use std::fmt::Display;
use std::io::Write;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
use anyhow::Context;
use runtime::trap::Text;
use serde_json::{Value as Json, json};
use whale::{Diagnostic, Excerpt, Site, SourcePlace, Trap};

use super::args::ErrorFormat;
use super::link::ToolFailure;
use super::status;

/// A mistake in the command line that the parser of flags cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

const ALARM: Style = AnsiColor::Red.on_default().bold();

/// Writes to standard error in one piece, with colour only on a terminal. There is no way to report a failure.
pub fn write(text: impl Display) {
    let _ = anstream::stderr().write_all(text.to_string().as_bytes());
}

/// Ends the process over flags that could not be parsed, or after `--help`.
pub fn bad_usage(error: &clap::Error) -> ! {
    let words: Vec<_> = std::env::args_os().collect();
    let wants_json =
        words.windows(2).any(|pair| pair[1] == "--error-format=json" || pair == ["--error-format", "json"]);
    if !error.use_stderr() {
        let printed = error.print().context("cannot write to standard output");
        let reporter = Reporter(ErrorFormat::Text);
        std::process::exit(printed.map_or_else(|error| reporter.error(&error), |()| status::SUCCESS));
    }
    if !wants_json {
        error.exit();
    }
    let text = error.to_string();
    let message = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    let usage = Usage(message.split_whitespace().collect::<Vec<_>>().join(" "));
    std::process::exit(Reporter(ErrorFormat::Json).error(&usage.into()))
}

#[derive(Clone, Copy)]
pub struct Reporter(pub ErrorFormat);

impl Reporter {
    /// Reports an error, and gives the status for it.
    pub fn error(self, error: &anyhow::Error) -> i32 {
        let diagnostic = error.downcast_ref().and_then(whale::Error::diagnostic);
        let message =
            diagnostic.map_or_else(|| Text(&format!("{error:#}")).to_string(), |it| it.message.clone());
        let log = error.downcast_ref::<ToolFailure>().map(|failure| failure.log.as_str());
        if self.0 == ErrorFormat::Json {
            let path = diagnostic.and_then(|it| it.json_path.as_ref());
            let fields = json!({ "kind": "error", "message": message, "path": path, "log": log });
            write(format_args!("{}\n", placed(fields, diagnostic.and_then(|it| it.place.as_ref()))));
        } else {
            // Tools that were written for the reference compiler expect this one message to start its line.
            let label = if message.starts_with("Failed to parse") { "" } else { "Error: " };
            let details = diagnostic.and_then(snippet).unwrap_or_default();
            let log: String =
                log.unwrap_or_default().lines().map(|line| format!("  {}\n", Text(line))).collect();
            write(format_args!("{ALARM}{label}{ALARM:#}{message}\n{details}{log}"));
        }
        if error.is::<Usage>() { status::USAGE } else { status::REFUSED }
    }

    /// Reports a trap. As text, it follows `lead`.
    pub fn trap(self, lead: impl Display, trap: &Trap) {
        if self.0 == ErrorFormat::Json {
            return write(format_args!("{}\n", trap_as_json(trap)));
        }
        let text = format!("{trap:#}");
        let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
        let steps = trap.steps.map(|steps| format!("  (after {steps} steps)\n")).unwrap_or_default();
        write(format_args!("{ALARM}{lead}{first}{ALARM:#}\n{rest}\n{steps}"));
    }

    /// Reports a time limit that passed in code that is not ours, and so has no site.
    pub fn timeout_in_c(self) {
        let (reason, message) = ("time limit reached", "trap in a C function: time limit reached");
        match self.0 {
            ErrorFormat::Json => {
                write(format_args!("{}\n", json!({ "kind": "trap", "message": message, "reason": reason })))
            }
            ErrorFormat::Text => write(format_args!("{ALARM}{message}{ALARM:#}\n")),
        }
    }
}

/// The place of a fault, its line with a caret, and its JSON path.
fn snippet(diagnostic: &Diagnostic) -> Option<String> {
    let place = diagnostic.place.as_ref()?;
    let excerpt =
        diagnostic.excerpt.clone().or_else(|| Some(Excerpt::new(&place.read_line()?, place.column)));
    let line = excerpt.map(|Excerpt { text, offset }| {
        let caret = offset..offset + text[offset..].chars().next().map_or(0, char::len_utf8);
        Snippet::source(text).line_start(place.line as usize).annotation(AnnotationKind::Primary.span(caret))
    });
    let path = diagnostic
        .json_path
        .as_ref()
        .map(|path| Level::NOTE.with_name("path").message(Text(path).to_string()));
    let group = Group::with_level(Level::ERROR).elements(line).elements(path);
    // The renderer would count the column from the start of the excerpt, so the place is not left to it.
    let rendered = (!group.is_empty()).then(|| Renderer::styled().term_width(110).render(&[group]) + "\n");
    Some(format!("  at {place}\n{}", rendered.unwrap_or_default()))
}

fn trap_as_json(trap: &Trap) -> Json {
    let frame = |site: Site, function: &str, source: &Option<SourcePlace>| {
        placed(json!({ "site": site.to_string(), "function": function }), source.as_ref())
    };
    let of_frame = |it: &whale::Frame| frame(it.site, &it.function, &it.source);
    let mut fields = frame(trap.site, &trap.function, &trap.source);
    fields["kind"] = json!(if trap.over_budget { "error" } else { "trap" });
    fields["message"] = json!(trap.to_string().lines().next());
    fields["reason"] = json!(trap.reason);
    fields["callers"] = trap.callers.iter().map(of_frame).collect();
    fields["allocation"] = json!(trap.allocation.as_ref().map(|it| {
        json!({ "size": it.size, "offset": it.offset, "made": it.made.as_ref().map(of_frame) })
    }));
    fields
}

fn placed(mut fields: Json, place: Option<&SourcePlace>) -> Json {
    fields["file"] = json!(place.map(|place| &place.file));
    fields["line"] = json!(place.map(|place| place.line));
    fields["column"] = json!(place.map(|place| place.column));
    fields
}
