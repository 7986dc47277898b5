//! A temporary folder in which tests build and run programs.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// A process that has ended.
#[derive(Debug, PartialEq, Eq)]
pub struct Finished {
    /// Its exit status, or minus the signal that killed it.
    pub status: i32,
    /// Its standard output.
    pub out: String,
    /// Its standard error.
    pub err: String,
}

impl Finished {
    /// The output of a process that must have succeeded without a warning.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.status == 0 && self.err.is_empty(), "status {}\n{}{}", self.status, self.out, self.err);
        self.out
    }
}

/// Runs a command to its end.
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    let done = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let status = done.status.code().unwrap_or_else(|| -done.status.signal().unwrap());
    let [out, err] = [done.stdout, done.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Finished { status, out, err }
}

/// A temporary folder.
pub struct Workshop(TempDir);

impl Default for Workshop {
    fn default() -> Self {
        Workshop(tempfile::tempdir().unwrap())
    }
}

impl Workshop {
    /// The path of a file in it.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    /// Runs a shell command in it.
    #[track_caller]
    pub fn shell(&self, command: &str) -> Finished {
        run(Command::new("sh").args(["-c", command]).current_dir(self.0.path()))
    }

    /// Runs the system's C compiler in it, which must not even warn.
    #[track_caller]
    pub fn cc(&self, arguments: &str) {
        self.shell(&format!("cc {arguments}")).success();
    }
}
