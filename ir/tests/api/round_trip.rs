//! Printing what was read, and reading what was printed.

use ir::{Constant, PrintError, Type};

use crate::{EVERYTHING, IMPLICIT, SAMPLES, new_module, parse};

#[test]
fn samples_verify_and_print_as_they_were_written() {
    for text in SAMPLES {
        assert_eq!(ir::print_module(&parse(text).verify().unwrap()), text);
    }
}

/// Version 0.1.0 wrote these files. They must never change.
#[test]
fn released_files_verify_and_print_as_they_were_written() {
    for format in 2..=8 {
        let path = format!("{}/tests/api/released/format_{format}.wir", env!("CARGO_MANIFEST_DIR"));
        let text = std::fs::read_to_string(path).unwrap();
        let parsed = ir::parse_module(&text).unwrap();
        assert_eq!(parsed.format_version, format);
        assert_eq!(ir::print_module(&parsed.module.verify().unwrap()), text);
    }
}

#[test]
fn a_module_passes_through_every_newer_format_unchanged() {
    for format in 2..=9 {
        let parsed = ir::parse_module(&ir::print_module_as(&parse(IMPLICIT), format).unwrap()).unwrap();
        assert_eq!(parsed.format_version, format);
        assert_eq!(ir::print_module(&parsed.module), IMPLICIT);
    }
}

#[test]
fn a_format_that_would_lose_something_is_refused() {
    let refusal = |text: &str, format| ir::print_module_as(&parse(text), format).unwrap_err().to_string();
    assert_eq!(refusal(EVERYTHING, 7), "format 7 cannot hold this module: neg needs format 8");
    assert_eq!(ir::print_module_as(&parse(IMPLICIT), 10), Err(PrintError::UnsupportedFormat(10)));
    let explicit = ir::print_module_as(&parse(IMPLICIT), 3).unwrap();
    for (old, new, cause) in [
        ("%v3", "%v30", "numbering"),
        ("%b3", "%b30", "numbering"),
        ("entry %b1", "entry %b2", "entry block"),
        ("\"if.cont\"", "\"if cont\"", "quoted"),
    ] {
        assert!(refusal(&explicit.replace(old, new), 2).contains(cause), "{new}");
    }
}

#[test]
fn any_name_survives() {
    let names = [
        "", " ", "a b", " a", "a:", "a::b", "a: i8", ":", "::", "f(x)", ")", "}", "%v0", "%b0", "//", "a//b",
        "\"", "\\", "\n", "\0", "\u{7f}", "\u{85}", "\u{a0}", "\u{2028}", "\u{301}", "'", "ret", "名前",
        "a, b", "->",
    ];
    for (name, role) in names.into_iter().flat_map(|name| (0..5).map(move |role| (name, role))) {
        let as_role = |wanted| if role == wanted { name } else { "plain" };
        let mut module = new_module();
        module.add_global(as_role(0), Constant::from(true)).unwrap();
        let mut function = module.begin_function(as_role(1), vec![(as_role(2).into(), Type::I8)], Type::Void);
        let block = function.create_block(as_role(3));
        function.br(block);
        function.switch_to_block(block);
        function.trap(as_role(4));
        function.finish();
        let built = module.finish();
        let read = parse(&ir::print_module(&built));
        assert_eq!(ir::print_module_as(&read, 8), ir::print_module_as(&built, 8));
        assert_eq!(parse(&ir::print_module_as(&built, 8).unwrap()).globals.entries()[0].name, as_role(0));
    }
}

#[test]
fn the_deepest_type_is_read_and_verified() {
    let ty = "fnptr<whale () -> ".repeat(256) + "u8" + &">".repeat(256);
    let item =
        format!(r#"storage @g0 "s": {ty} = uninitialized, align 8, access readwrite, linkage internal"#);
    assert!(ir::print_module(&parse(&crate::module_text(6, &item)).verify().unwrap()).contains(&item));
}
