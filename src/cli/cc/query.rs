//! Answers the flags with which people and build systems ask what a compiler is.

use std::ffi::OsStr;
use std::process::Command;

use anyhow::{Context, Result};

use super::flags::Flags;
use crate::cli::{output, report, status};

/// Build systems know a compiler by words of this text. The system's `cc` supplies them, as it does the macros.
const VERSION: &str = concat!(
    "whale cc ",
    env!("CARGO_PKG_VERSION"),
    "\nIt takes the flags of, and preprocesses and links with:\n"
);

/// Gives the status if the answer ends the command.
pub fn answer(flags: &Flags) -> Result<Option<i32>> {
    if flags.asks_help {
        output::print(include_str!("help.txt"))?;
        return Ok(Some(status::SUCCESS));
    }
    if flags.asks_version {
        output::print(VERSION)?;
        return ask(["--version"]);
    }
    if !flags.questions.is_empty() {
        // `-fuse-ld`, `-B` and `--sysroot` bear on the answer.
        return ask(flags.questions.iter().chain(flags.linker_flags()));
    }
    if flags.is_verbose {
        report::write(VERSION);
        if !flags.has_input() {
            return ask(["-v"]);
        }
    }
    Ok(None)
}

fn ask(words: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Option<i32>> {
    let answered = Command::new("cc").args(words).status().context("cannot run `cc`")?;
    Ok(Some(answered.code().unwrap_or(status::REFUSED)))
}
