//! Messages, for people and as JSON.

use serde_json::{Value, json};

use crate::Shell;

fn misspelt() -> String {
    include_str!("../../examples/gcd.json").replace("{\"Var\": \"rest\"}", "{\"Var\": \"rets\"}")
}

#[test]
fn an_error_shows_its_cause_place_line_and_path() {
    let shell = Shell::with(&[("gcd.json", &misspelt()), ("bad.c", "int main(void) {\n\treturn é;\n}")]);
    let message = shell.fails("whale jit gcd.json", 1, "did you mean `rest`?");
    for part in ["gcd.json:27:49", "27 |", "^", "$.program.functions[0].body[0].While.body[2].Assign.value"] {
        assert!(message.contains(part) && !message.contains('\x1b'), "{message} lacks {part}");
    }
    assert!(shell.fails("whale cc bad.c", 1, "é").contains("bad.c:2:9"));
}

#[test]
fn a_long_line_gives_a_short_message() {
    let text = format!("{{\"format_version\":{}99}}", " ".repeat(100_000));
    let message =
        Shell::with(&[("wide.json", &text)]).fails("whale jit wide.json", 1, "format_version 99; expected 2");
    assert!(message.starts_with("Failed to parse socket JSON: ") && message.len() < 1000, "{message}");
    assert!(message.contains("wide.json:1:100019"), "{message}");
}

#[test]
fn bad_usage_has_status_2() {
    let shell = Shell::new();
    for command in [
        "jit",
        "jit a.json -O9",
        "jit a.json --timeout -1",
        "aot a.json",
        "jit -",
        "cc",
        "cc --what a.c",
        "cc a.c -o",
    ] {
        shell.fails(&format!("whale {command}"), 2, "rror");
    }
    shell.fails("whale jit absent.json", 1, "cannot read absent.json");
    shell.fails("whale jit examples", 1, "unknown format");
    shell.fails("whale jit examples/gcd.json examples/sort.json", 1, "only C files");
}

#[test]
fn errors_and_traps_come_as_json() {
    let overrun =
        "static int get(int *p) { return p[2]; }\nint main(void) {\n  int a[2] = {0};\n  return get(a);\n}";
    let shell = Shell::with(&[("gcd.json", &misspelt()), ("a \"b\".c", overrun)]);
    let report = |command: &str, status| -> Value {
        serde_json::from_str(&shell.fails(&format!("whale {command} --error-format json"), status, "{"))
            .unwrap()
    };
    let error = report("jit gcd.json", 1);
    assert_eq!(
        [&error["kind"], &error["file"], &error["line"]],
        [&json!("error"), &json!("gcd.json"), &json!(27)]
    );
    assert!(error["path"].as_str().unwrap().starts_with("$.program"));
    for (command, status) in [("jit", 134), ("ir run", 1)] {
        let trap = report(&format!("{command} a*.c"), status);
        assert_eq!([&trap["kind"], &trap["file"], &trap["function"]], ["trap", "a \"b\".c", "get"]);
        assert_eq!(
            [&trap["callers"][0]["line"], &trap["allocation"]["size"], &trap["allocation"]["made"]["line"]],
            [4, 8, 3]
        );
    }
    assert!(report("jit --what", 2)["message"].as_str().unwrap().contains("--what"));
    assert!(report("cc absent.c", 1)["message"].as_str().unwrap().contains("absent.c"));
}

#[test]
fn names_from_the_input_stay_text() {
    let name = r#""a\"];\n\u{1b}[31m\\N &amp; */ é""#;
    let text = format!(
        "module {{ format_version 8 semantics_version 1 target \"x86_64-whale-linux\" datalayout {{ ptr=64, endian=little }}
         declare @f0 {name}: whale () -> void, linkage internal
         fn @f0 {name}() -> void, entry %b0 {{ %b0 {name}: trap reason={name} }} }}"
    );
    let shell = Shell::with(&[("-@ $(odd).wir", &text)]);
    for command in ["whale jit ./-*.wir", "whale aot ./-*.wir --exe -o ./-@it && ./-@it"] {
        let report = shell.fails(command, 134, r#"instruction 0: "a\"];\n\u{1b}[31m"#);
        assert!(
            !report.contains('\x1b') && report.lines().skip(1).all(|line| line.starts_with("  ")),
            "{report}"
        );
    }
    let graph = shell.out("whale jit ./-*.wir --emit dot");
    assert!(graph.contains(r#"label="@f0 a\"];\\n\\u{1b}[31m\\N &amp;amp; */ é";"#), "{graph}");
}
