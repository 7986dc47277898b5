//! What the reader refuses, and where it points.

use ir::Position;

use crate::{EVERYTHING, IMPLICIT, module_text, parse};

/// A `^` in the text marks the place of the error.
#[track_caller]
fn check(marked: &str, cause: &str) {
    let (before, after) = marked.split_once('^').unwrap();
    let lines: Vec<_> = before.split('\n').collect();
    let position =
        Position { line: lines.len() as u32, column: lines[lines.len() - 1].chars().count() as u32 + 1 };
    let error = ir::parse_module(&format!("{before}{after}")).expect_err(marked);
    assert!(error.position == position && error.to_string().contains(cause), "{error} for\n{marked}");
}

fn function(format: u32, body: &str) -> String {
    let head = r#"declare @f0 "f": whale (i8) -> void, linkage internal
        fn @f0 "f"(%v0 "größe": i8) -> void, entry %b0 { %b0 "":"#;
    module_text(format, &format!("{head} {body} }}"))
}

#[test]
fn the_header_comes_first() {
    check("^", "1:1: expected `module`, found the end of the input");
    check("module { ^semantics_version 1", "expected `format_version`");
    check("module { format_version ^10", "unsupported format_version 10");
    check("module { format_version ^1", "unsupported format_version 1");
    check("module { format_version 3 semantics_version ^2", "unsupported semantics_version 2");
    check("module { format_version 3 semantics_version 1 target ^\"z80\"", "unknown target");
    check(&module_text(3, "").replace("datalayout { ptr=64", "^datalayout { ptr=32"), "data layout");
    check(&(module_text(3, "") + " // fine\n ^x"), "the end of the input after the module");
}

#[test]
fn faulty_items() {
    let deep = format!("storage @g0 \"\": {}^ptr<u8>", "ptr<".repeat(257));
    for (items, cause) in [
        ("^struct", "unknown module item `struct`"),
        ("extension ^d", "unknown extension"),
        ("declare ^@g0", "expected `@fN`, found `@g0`"),
        ("declare ^@f4294967296", "out of range"),
        ("declare @f0 \"ä^\\q\"", "escape"),
        ("declare @f0 \"^\\u{d800}\"", "escape"),
        ("declare @f0 \"^\\u{0000041}\"", "escape"),
        ("declare @f0 \"a^\tb\"", "must be escaped"),
        ("declare @f0 \"a^\u{2028}\"", "must be escaped"),
        ("declare @f0 ^\"open", "no closing quote"),
        ("declare @f0 \"f\": ^fast", "unknown calling convention"),
        ("declare @f0 \"f\": whale (^i7)", "unknown type `i7`"),
        ("declare @f0 \"f\": whale (i8, ^)", "expected a type, found `)`"),
        ("declare @f0 \"f\": sysv64 (...^, i8)", "expected `)`"),
        (&deep, "limit of 256"),
        ("global @g0 \"g\": u8 = const ^i8 1", "expected u8, found i8"),
        ("global @g0 \"g\": u8 = const u8 ^256", "out of range for u8"),
        ("global @g0 \"g\": u8 = const u8 0, align 1, init_expr neg(u8 0^, u8 0)", "expected `)`"),
        ("global @g0 \"g\": u8 = const u8 0, align 1, init_expr u8 ^@g1", "undefined global @g1"),
        ("global @g0 \"g\": u8 = const u8 0, align 1, init_expr i8 ^@g0", "expected u8, found i8"),
        ("storage @g0 \"s\": u8 = image [ 0: ^bytes \"abc\" ]", "two hex digits"),
        ("source_file @s0 \"a\" ^source_file @s0 \"b\"", "duplicate ID @s0"),
        ("^source_file @s0 \"\"", "must not be empty"),
        ("^original 1 @s0 1 1 1 1", "undefined source file @s0"),
        ("^original 1 @s0 2 1 1 9", "ends before it starts"),
        ("^fn @f0 \"f\"() -> void, entry %b0 { %b0 \"\": ret void }", "undefined function @f0"),
    ] {
        check(&module_text(8, items), cause);
    }
}

#[test]
fn faulty_bodies() {
    for (body, cause) in [
        ("%v1: i8 = ^frob i8 %v0", "unknown opcode `frob`"),
        ("%v1: i8 = ^mlu i8 %v0, %v0", "unknown opcode `mlu`; did you mean `mul`?"),
        ("^stor i8 %v0", "unknown opcode `stor`; did you mean `store`?"),
        ("^frob", "unknown opcode `frob`"),
        ("%v1: bool = icmp ^feq i8 %v0, %v0", "unknown predicate"),
        ("%v1: i8 = add i8 %v0, ^1", "expected `%vN`, found `1`"),
        ("%v1: u8 = add ^i8 %v0, %v0", "expected u8, found i8"),
        ("store i8 %v0, ^ptr<u8> %v0, align 1", "expected ptr<i8>, found ptr<u8>"),
        ("ret u8 ^%v0", "%v0 is i8, not u8"),
        ("%v1: i8 = not i8 ^%v2 %v2: u8 = const u8 0", "%v2 is u8, not i8"),
        ("lifetime_end ^%v7", "undefined value %v7"),
        ("^%v0: i8 = const i8 0", "%v0 is defined twice"),
        ("%v1: i8 = ^store i8 %v0", "cannot have a result"),
        ("^add i8 %v0, %v0", "needs a result"),
        ("call whale ^i8 @f0(%v0)", "needs a result"),
        ("call ^sysv64 void @f0(%v0)", "convention is whale"),
        (
            "%v1: fnptr<whale () -> void> = null_function call ^sysv64 void indirect %v1()",
            "convention is whale",
        ),
        ("^%v1: ptr<u8> = global_addr @g0", "undefined storage item @g0"),
        ("ret void ^ret void", "follows the block's terminator"),
        ("^br label %b1", "undefined block %b1"),
        ("br label ^0", "expected `%bN`"),
        ("ret void ^%b0 \"\": ret void", "duplicate ID %b0"),
        ("switch i8 %v0, label %b0 [ ^128: %b0 ]", "out of range for i8"),
    ] {
        check(&function(8, body), cause);
    }
}

#[test]
fn what_is_said_twice_must_agree() {
    for (old, new, cause) in [
        ("fn @f4 \"numbers\"", "^fn @f4 \"other\"", "differs from the declared \"numbers\""),
        (
            "fn @f4 \"numbers\"(%v50 \"n\": i32, %v3 \"x\": f32) -> i32",
            "^fn @f4 \"numbers\"(%v50 \"n\": i32, %v3 \"x\": f32) -> u32",
            "expected i32",
        ),
        ("source_map global @g1 9", "^source_map global @g8 9", "same thing"),
        ("source_map global @g1 9", "^source_map global @g1 8", "undefined original @n8"),
        ("source_map global @g1 9", "^source_map instruction @f4 %b11 0 9", "undefined instruction 0"),
        ("sub(i32 @g2", "sub(u64 ^@g1", "undefined global constant @g1"),
    ] {
        check(&EVERYTHING.replace(old, new), cause);
    }
}

#[test]
fn a_construct_needs_its_format() {
    for (needed, instruction) in [
        (4, "^uninit i8, ptr<i8> %v1, align 1"),
        (5, "^%v2: i8 = const_decl \"\" bit_not(i8 0) => const i8 -1"),
        (6, "^lifetime_end %v1"),
        (6, "^%v2: bool = cmp ult ptr<i8> %v1, %v1"),
        (8, "^%v2: i8 = const_decl \"\" neg(i8 0) => const i8 0"),
        (8, "^%v2: i8 = neg i8 %v0"),
        (8, "^%v2: i8 = checked_int i8 %v0 to i8"),
        (8, "^volatile_store i8 %v0, ptr<i8> %v1, align 1"),
    ] {
        let body = format!("%v1: ptr<i8> = alloca i8, align 1 {instruction} ret void");
        check(&function(needed - 1, &body), &format!("needs format_version {needed}"));
        let printed = ir::print_module(&parse(&function(8, &body.replace('^', ""))));
        assert!(printed.contains(&format!("format_version {needed}")), "{printed}");
    }
    check(&module_text(5, "^storage"), "needs format_version 6");
    check(&module_text(6, "^original 1 none"), "needs format_version 7");
    check(&module_text(7, "^extension c"), "needs format_version 8");
    let stray = "ptr<u8> = image [ 0: address @g0 + 9 ], align 8, access readonly, linkage internal";
    check(&module_text(8, &format!(r#"extension c ^storage @g0 "": {stray}"#)), "needs format_version 9");
}

#[test]
fn spacing_and_comments_only_separate_tokens() {
    let spacings = [("\n", " "), ("\n", "\r\n"), ("\n", " // \"note\n//\n"), ("\n", "\u{a0}"), (", ", ",")];
    for text in [EVERYTHING, IMPLICIT] {
        for (old, new) in spacings {
            assert_eq!(ir::print_module(&parse(&text.replace(old, new))), text, "{new:?}");
        }
    }
}

#[test]
fn format_2_has_raw_line_breaks_in_strings() {
    let items = "declare @f0 \"f\": whale () -> void, linkage internal
        fn @f() -> void, id @f0 { entry: trap reason=\"a\nb\" }";
    assert!(ir::print_module(&parse(&module_text(2, items))).contains(r#"reason="a\nb""#));
    check(&module_text(2, &format!("{items} ^x")), "unknown module item");
}

#[test]
fn a_stray_parenthesis_is_no_unquoted_name() {
    check(&IMPLICIT.replace("x: u8", "^): u8"), "expected a parameter");
}
