//! The programs that are run, and the files that they are given.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    O0,
    O2,
}

impl Level {
    pub const BOTH: [Level; 2] = [Level::O0, Level::O2];

    pub fn flag(self) -> &'static str {
        match self {
            Level::O0 => "-O0",
            Level::O2 => "-O2",
        }
    }

    pub fn jit(self) -> whale::Jit {
        whale::Jit::new().optimize(self == Level::O2)
    }
}

impl Display for Level {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "`{}`", self.flag())
    }
}

/// Adds arguments of any types to a command, and gives it back.
macro_rules! with {
    ($command:expr $(, $argument:expr)* $(,)?) => {{
        let mut command: std::process::Command = $command;
        $(command.arg(&$argument);)*
        command
    }};
}
pub(crate) use with;

pub fn whale() -> Command {
    Command::new(env!("CARGO_BIN_EXE_whale"))
}

pub fn clang() -> Result<Command> {
    peer(&["clang-19", "clang"])
}

pub fn gcc() -> Result<Command> {
    peer(&["gcc"])
}

/// The first of these programs that is installed.
pub fn peer(names: &[&str]) -> Result<Command> {
    let is_installed = |name: &&&str| Command::new(name).arg("--version").output().is_ok();
    names
        .iter()
        .find(is_installed)
        .map(Command::new)
        .with_context(|| format!("{} is not installed", names[0]))
}

/// Runs a command that must succeed, and gives its standard output.
pub fn output_of(command: &mut Command) -> Result<String> {
    command.output().map_err(Into::into).and_then(succeeded).with_context(|| format!("{command:?}"))
}

pub fn succeeded(output: Output) -> Result<String> {
    ensure!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Builds an executable from the command's inputs, and gives the command that runs it.
pub fn executable(name: &str, compiler: Command) -> Result<Command> {
    let path = path(name);
    output_of(&mut with!(compiler, "-o", path, "-lm"))?;
    Ok(Command::new(path))
}

/// The source of one of `benches/programs`.
pub fn program(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("benches/programs/{name}.c"))
}

/// The commands that run what Whale and gcc build from these [`program`] sources at `-O2`.
pub fn by_both(sources: &[&str]) -> Result<[Command; 2]> {
    let build = |by, mut compiler: Command| {
        compiler.args(["-O2", "-pthread"]).args(sources.iter().map(|name| program(name)));
        executable(&format!("{}-by-{by}", sources[0]), compiler)
    };
    Ok([build("whale", with!(whale(), "cc"))?, build("gcc", gcc()?)?])
}

/// Compiles a source with Whale, and links it to a caller that gcc compiles.
pub fn linked(source: &Path, level: Level, caller: &Path) -> Result<Command> {
    let object = path("whale.o");
    output_of(&mut with!(whale(), "aot", level.flag(), source, "-o", object))?;
    executable("by-whale", with!(gcc()?, "-O2", caller, object))
}

/// Files are left in `target/tmp`, where a profiler can use them.
pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

pub fn write(name: &str, text: &str) -> Result<PathBuf> {
    let path = path(name);
    std::fs::write(&path, text)?;
    Ok(path)
}

/// The C files in a folder of the project, by name.
pub fn c_files(folder: &str) -> Result<Vec<(String, PathBuf)>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder))? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if name.ends_with(".c") {
            files.push((name, path));
        }
    }
    files.sort();
    Ok(files)
}

pub fn unlimited_loader() -> whale::Loader {
    whale::Loader::new().max_input(usize::MAX)
}
