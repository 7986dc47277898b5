//! Has the system's `cc` and `ar` join objects. They work in a folder of their own and never see the output.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

/// A tool refused its input. It prints as the line that names the cause.
#[derive(Debug, thiserror::Error)]
#[error("{tool} failed: {cause}")]
pub struct ToolFailure {
    tool: &'static str,
    cause: String,
    /// All that the tool said.
    pub log: String,
}

/// The arguments of one run of the linker, in order.
pub struct Linker {
    folder: TempDir,
    arguments: Vec<OsString>,
}

impl Linker {
    pub fn new() -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        Ok(Linker { folder, arguments: Vec::new() })
    }

    /// Adds an object, under a name that tells the linker's messages which source it came from.
    pub fn object(&mut self, source: &Path, bytes: &[u8]) -> Result<()> {
        let stem = source.file_stem().unwrap_or_default().to_string_lossy();
        let stem: String =
            stem.chars().take(100).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let path = self.folder.path().join(format!("{stem}-{}.o", self.arguments.len()));
        fs::write(&path, bytes).context("cannot write a temporary object")?;
        self.argument(path);
        Ok(())
    }

    pub fn argument(&mut self, argument: impl Into<OsString>) {
        self.arguments.push(argument.into());
    }

    /// The bytes of the executable or shared library. Only code with `frem` needs libm.
    pub fn link(self) -> Result<Vec<u8>> {
        let mut command = Command::new("cc");
        command.args(&self.arguments).args(["-Wl,--as-needed", "-lm", "-o"]).arg(self.product());
        self.finish("the linker `cc`", command)
    }

    /// The bytes of a static library.
    pub fn archive(self) -> Result<Vec<u8>> {
        let mut command = Command::new("ar");
        command.arg("rcsD").arg(self.product()).args(&self.arguments);
        self.finish("the archiver `ar`", command)
    }

    fn product(&self) -> PathBuf {
        self.folder.path().join("product")
    }

    fn finish(self, tool: &'static str, mut command: Command) -> Result<Vec<u8>> {
        let done = command.stdout(Stdio::inherit()).output().with_context(|| format!("cannot run {tool}"))?;
        let log =
            String::from_utf8_lossy(&done.stderr).replace(&format!("{}/", self.folder.path().display()), "");
        if !done.status.success() {
            let names_cause = |line: &&str| !line.ends_with(':') && !line.contains("warning:");
            let cause = log.lines().find(names_cause).map_or(done.status.to_string(), Into::into);
            bail!(ToolFailure { tool, cause, log });
        }
        super::report::write(log);
        fs::read(self.product()).with_context(|| format!("{tool} wrote no output"))
    }
}
