//! Reads the cases that `README.md` describes, and judges what an engine made of one.

mod case;
mod workshop;

use std::fs;
use std::path::{Path, PathBuf};

pub use case::{Call, Case, Expected, Outcome, ProgramRun, TrapSeen};
use libtest_mimic::{Arguments, Trial};
pub use workshop::{Finished, Workshop, run};

/// Both optimisation levels, as `optimize` takes them.
pub const LEVELS: [bool; 2] = [false, true];

/// Runs `check` on every case, as a test named after its file.
pub fn check_all(check: fn(&Case)) -> ! {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let root = here.parent().unwrap();
    let mut paths = sources_under(&here.join("cases"));
    paths.extend(
        sources_under(&root.join("examples")).into_iter().filter(|path| path.extension().unwrap() == "c"),
    );
    paths.sort();
    let trial = |path: PathBuf| {
        let name =
            path.strip_prefix(here.join("cases")).or(path.strip_prefix(root)).unwrap().display().to_string();
        Trial::test(name, move || {
            check(&Case::read(path));
            Ok(())
        })
    };
    libtest_mimic::run(&Arguments::from_args(), paths.into_iter().map(trial).collect()).exit()
}

fn sources_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = entries.flat_map(|path| if path.is_dir() { sources_under(&path) } else { vec![path] });
    all.filter(|path| whale::Format::of(path).is_some()).collect()
}

/// A module of text IR with these items.
pub fn wir(items: &str) -> whale::Module {
    let header = "format_version 8 semantics_version 1 target \"x86_64-whale-linux\" datalayout { ptr=64, endian=little }";
    whale::from_wir(&format!("module {{ {header} {items} }}")).unwrap()
}
