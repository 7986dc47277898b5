//! Runs generated modules on every engine, and shrinks those on which the engines disagree.
//!
//! The engines run in a child process, so that a crash or a hang is a failure like any other.

mod case_file;
mod engines;
mod objects;
mod peers;
mod replay;
mod search;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// Checks that the interpreter, the JIT and linked objects agree on generated modules.
#[derive(Parser)]
struct Arguments {
    /// How many modules to generate.
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// The seed of the first module; the others count up from it.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Generate memory operations, right and wrong, and use the C extension.
    #[arg(long)]
    memory: bool,
    /// Instead of random modules, check every operation on every pair of 8-bit operands.
    #[arg(long, conflicts_with_all = ["count", "seed", "memory", "mutate"])]
    byte_pairs: bool,
    /// The folder that gets a shrunk `.wir` file for each failure.
    #[arg(long, default_value = ".", value_name = "FOLDER")]
    failures: PathBuf,
    /// Stop after this many failures.
    #[arg(long, default_value_t = 1, value_name = "COUNT")]
    max_failures: u64,
    /// Instead of generating modules, check these files of earlier failures, in this process.
    #[arg(long, num_args = 1.., value_name = "FILE")]
    replay: Vec<PathBuf>,
    #[command(flatten)]
    checks: Checks,
}

/// What is done with each module.
#[derive(Clone, Copy, clap::Args)]
struct Checks {
    /// Also compile objects, link them with `cc` and run them.
    #[arg(long)]
    objects: bool,
    /// Run the linked objects under valgrind.
    #[arg(long, requires = "objects")]
    valgrind: bool,
    /// Damage each module, and check only that it is refused or runs.
    #[arg(long, conflicts_with = "objects")]
    mutate: bool,
}

fn main() -> anyhow::Result<ExitCode> {
    let arguments = Arguments::parse();
    if !arguments.replay.is_empty() {
        return replay::run(&arguments.replay, arguments.checks).map(|()| ExitCode::SUCCESS);
    }
    Ok(if search::run(&arguments)? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
