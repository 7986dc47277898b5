//! The front end for Python, with CPython as its oracle.

use std::path::Path;
use std::process::{Command, Output};

fn run(program: &str, arguments: &[&str]) -> (Output, String) {
    let output = Command::new(program).args(arguments).env("PYTHONDONTWRITEBYTECODE", "1").output().unwrap();
    let errors = String::from_utf8(output.stderr.clone()).unwrap();
    (output, errors)
}

/// Both print the same, and end well or with the same exception on the same line.
fn agrees(source: &str, folder: &Path) {
    let ((expected, traceback), (compiled, refusal)) =
        (run("python3", &["-I", source]), run("python3", &["examples/python/compile.py", source]));
    assert!(compiled.status.success(), "{refusal}");
    let json = folder.join("program.json");
    std::fs::write(&json, compiled.stdout).unwrap();
    for level in ["-O0", "-O2"] {
        let (output, report) = run(env!("CARGO_BIN_EXE_whale"), &["jit", level, json.to_str().unwrap()]);
        assert_eq!(
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&expected.stdout),
            "{source}: {report}"
        );
        assert_eq!(output.status.success(), expected.status.success(), "{source}: {report}");
        if let Some((_, last_frame)) = traceback.rsplit_once(", line ") {
            let (line, exception) =
                (last_frame.split(',').next().unwrap(), traceback.lines().last().unwrap());
            let first_place = report.split(source).nth(1).unwrap();
            assert!(
                report.contains(exception) && first_place.starts_with(&format!(":{line}:")),
                "{traceback}{report}"
            );
        }
    }
}

#[test]
fn the_subset_means_what_it_does_in_cpython() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["numbers", "objects", "exceptions"] {
        agrees(&format!("examples/python/tests/{name}.py"), folder.path());
    }
}

#[test]
fn the_programs_agree_on_a_smaller_job() {
    let folder = tempfile::tempdir().unwrap();
    for (name, size, smaller) in [
        ("nbody", "1_000_000", "1000"),
        ("trees", "(16)", "(8)"),
        ("words", "150_000", "500"),
        ("calculator", "30000", "300"),
    ] {
        let (text, source) = (
            std::fs::read_to_string(format!("examples/python/programs/{name}.py")).unwrap(),
            folder.path().join("program.py"),
        );
        assert!(text.contains(size));
        std::fs::write(&source, text.replace(size, smaller)).unwrap();
        agrees(source.to_str().unwrap(), folder.path());
    }
}

#[test]
fn what_is_outside_the_subset_is_refused_at_its_place() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("program.py");
    for (text, message) in [
        ("x = 1\nx = 'a'", ":2:1: expected int, found str"),
        ("x = 1\nwith x: pass", ":2:1: this With statement"),
        ("def f() -> None: pass\ndef f() -> None: pass", ":1:1: a name is defined once"),
        ("for i in range(5, 1, 0): pass", ":1:1: a range has no step of 0"),
    ] {
        std::fs::write(&source, text).unwrap();
        let (output, refusal) = run("python3", &["examples/python/compile.py", source.to_str().unwrap()]);
        assert!(!output.status.success() && refusal.contains(message), "{refusal}");
    }
}
