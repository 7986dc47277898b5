//! The `whale` command, as a shell sees it.

mod cc;
mod commands;
mod errors;
mod files;
mod manual;
mod python;
mod symbols;

use std::os::unix::fs::symlink;
use std::path::Path;

use cases::{Finished, Workshop};

/// A temporary folder with the examples in it, and `whale` on the path.
struct Shell(Workshop);

impl Shell {
    fn new() -> Self {
        let shop = Workshop::default();
        symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/examples"), shop.path("examples")).unwrap();
        Shell(shop)
    }

    fn with(files: &[(&str, &str)]) -> Self {
        let shell = Shell::new();
        for (name, contents) in files {
            shell.0.write(name, contents);
        }
        shell
    }

    #[track_caller]
    fn run(&self, command: &str) -> Finished {
        let bin = Path::new(env!("CARGO_BIN_EXE_whale")).parent().unwrap();
        self.0.shell(&format!(
            "PATH='{}':$PATH; unset CLICOLOR_FORCE MAKEFLAGS MAKELEVEL; {command}",
            bin.display()
        ))
    }

    /// The output of a command that must succeed in silence.
    #[track_caller]
    fn out(&self, command: &str) -> String {
        self.run(command).success()
    }

    /// A command must end with that status, and say `cause` in the first line of its message.
    #[track_caller]
    fn fails(&self, command: &str, status: i32, cause: &str) -> String {
        let done = self.run(command);
        let names_cause = done.err.lines().next().is_some_and(|line| line.contains(cause));
        assert!(
            done.status == status && names_cause,
            "`{command}` should give {status} and {cause:?}: {done:?}"
        );
        done.err
    }
}
