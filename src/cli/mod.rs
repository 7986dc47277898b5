//! The command line: a thin layer of flags, files and messages over the library.

mod aot;
mod args;
#[cfg(feature = "c")]
mod cc;
mod input;
mod ir;
mod jobs;
mod link;
mod output;
mod process;
mod report;
mod run;
mod temporary;
mod timings;

use std::ffi::OsString;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use self::args::{Cli, Command};
use self::report::{Reporter, Usage};
use self::timings::Timings;

/// The statuses with which the command ends, unless a C program gives its own.
mod status {
    pub const SUCCESS: i32 = 0;
    pub const REFUSED: i32 = 1;
    pub const USAGE: i32 = 2;
    pub const TRAP: i32 = 134;
}

/// What every command has at hand.
struct Session {
    reporter: Reporter,
    timings: Timings,
}

pub fn main() -> ! {
    process::survive_failed_writes();
    let cli = Cli::try_parse_from(words()).unwrap_or_else(|error| report::bad_usage(&error));
    let mut session = Session { reporter: Reporter(cli.error_format), timings: Timings::new() };
    session.timings.enable_if(cli.timings);
    let status = dispatch(cli.command, &mut session).unwrap_or_else(|error| session.reporter.error(&error));
    session.timings.print();
    std::process::exit(status)
}

/// Some build scripts keep only the first word of `CC="whale cc"`, so a compiler's flag implies `cc`.
fn words() -> Vec<OsString> {
    let mut words: Vec<_> = std::env::args_os().collect();
    let is_compiler_flag =
        |word: &OsString| matches!(word.as_encoded_bytes(), [b'-', letter, ..] if !b"-hV".contains(letter));
    if words.get(1).is_some_and(is_compiler_flag) {
        words.insert(1, "cc".into());
    }
    words
}

fn dispatch(command: Command, session: &mut Session) -> Result<i32> {
    let _tokens = matches!(command, Command::Aot(_) | Command::Cc { .. }).then(jobs::claim);
    match command {
        Command::Jit(args) => run::jit(&args, session),
        Command::Aot(args) => aot::run(&args, session).map(|()| status::SUCCESS),
        Command::Ir(command) => ir::run(&command, session),
        #[cfg(feature = "c")]
        Command::Cc { arguments } => cc::run(arguments, session),
        #[cfg(not(feature = "c"))]
        Command::Cc { .. } => Err(Usage("`whale cc` needs a build with `--features c`".into()).into()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "whale", &mut script);
            output::print(script).map(|()| status::SUCCESS)
        }
    }
}
