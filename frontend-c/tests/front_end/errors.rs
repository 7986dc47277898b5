//! Refused programs, with the place and cause of each.

use frontend_c::Options;

use crate::{compile, compile_files};

#[test]
fn errors_name_their_place_and_cause() {
    let mut failures = Vec::new();
    for case in include_str!("errors.txt").split("\n\n").skip(1) {
        let mut lines: Vec<_> = case.lines().collect();
        let line = lines.iter().position(|line| line.trim_start().starts_with('^')).unwrap();
        let (indent, message) = lines.remove(line).split_once("^ ").unwrap();
        match compile(lines.join("\n")) {
            Err(error)
                if (&*error.file, error.line as usize, error.column as usize)
                    == ("test.c", line, indent.len() + 1)
                    && error.message.contains(message)
                    && error.source_line == lines[line - 1] => {}
            other => failures.push(format!("{case}\ngave {:?}", other.err())),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn the_dialect_follows_the_unit_and_the_options() {
    let gnu = "struct empty {}; char *f(void *p) { unsigned char *q = p + 1; return q; }\n";
    assert!(compile(gnu).is_err());
    for sign in
        ["#include <stddef.h>", "int main() {}", "__extension__ int x;", "typedef int t;", "const int c;"]
    {
        compile(format!("{gnu}{sign}")).unwrap();
    }
    let traditional = "int f(void) { char *p = 1; return g(p); }\n";
    assert!(compile(format!("#include <stddef.h>\n{traditional}")).is_err());
    compile(format!("{traditional}int h(a) {{ return a; }}")).unwrap();

    let with = |text: &str, options| compile_files(&[("test.c", text.as_bytes())], &options).unwrap();
    with(gnu, Options { standard: Some("gnu17".into()), ..Options::default() });
    with(traditional, Options { standard: Some("c89".into()), ..Options::default() });
    with(traditional, Options { permissive: true, ..Options::default() });
}
