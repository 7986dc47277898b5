//! Refused programs, with the place and cause of each.

use frontend_c::Options;

use crate::{compile, compile_files};

fn pedantic(standard: &str) -> Options {
    Options { pedantic_errors: true, standard: Some(standard.into()), ..Options::default() }
}

/// Checks the fault that each paragraph marks, and gives the paragraphs without their marks.
fn check_faults(cases: &str, options: &Options) -> Vec<String> {
    let (mut units, mut failures) = (Vec::new(), Vec::new());
    for case in cases.split("\n\n").skip(1) {
        let mut lines: Vec<_> = case.lines().collect();
        let line = lines.iter().position(|line| line.trim_start().starts_with('^')).unwrap();
        let (indent, message) = lines.remove(line).split_once("^ ").unwrap();
        let unit = lines.join("\n");
        match compile_files(&[("test.c", unit.as_bytes())], options) {
            Err(error)
                if (&*error.file, error.line as usize, error.column as usize)
                    == ("test.c", line, indent.len() + 1)
                    && error.message.contains(message)
                    && error.source_line == lines[line - 1] => {}
            other => failures.push(format!("{case}\ngave {:?}", other.err())),
        }
        units.push(unit);
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    units
}

#[test]
fn errors_name_their_place_and_cause() {
    check_faults(include_str!("errors.txt"), &Options::default());
}

#[test]
fn extensions_are_refused_only_under_pedantic_errors() {
    for unit in check_faults(include_str!("extensions.txt"), &pedantic("c17")) {
        compile(&unit).unwrap();
    }
}

#[test]
fn pedantic_errors_spare_what_the_standard_or_the_unit_allows() {
    for (standard, unit) in [
        ("c90", "f(a) { if (a) return; return g(a); }"),
        ("c2x", "int f(int) { end: int a[2] = {}; return 0b1; }"),
        ("c17", "int f(a) int a; { void (*p)(void) = (void *)0; return p == (void *)0; }"),
        (
            "c17",
            "__extension__ struct s {}; int f(void) { __extension__ int a[0]; return __extension__ ({ 1; }); }",
        ),
        (
            "gnu17",
            "#include <assert.h>\n#include <fcntl.h>\nvoid f(const char *s) { assert(__builtin_strlen(s)); }",
        ),
    ] {
        compile_files(&[("test.c", unit.as_bytes())], &pedantic(standard)).unwrap();
    }
}
