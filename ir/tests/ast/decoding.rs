//! JSON in and out.

use ir::Position;
use ir::lower_ast::ast::TypeKind;
use ir::lower_ast::interchange::{InterchangeErrorKind, decode, encode, path_at};

use crate::json::*;

#[track_caller]
fn check(marked: &str, message: &str) {
    let (source, position) = unmarked(marked);
    let error = decode(&source).unwrap_err();
    assert_eq!((error.kind.to_string().as_str(), error.position), (message, position));
}

#[track_caller]
fn check_expression(marked: &str, message: &str) {
    check(&evaluating(I32, marked), message);
}

fn empty() -> String {
    document(2, "[]", "[]", "[]")
}

#[test]
fn bad_syntax() {
    for cut in ["^", " \n ^", "{^", r#"{"format_ver^"#, r#"{"program":{"globals":[^"#, r#"{"a^\u00"#] {
        check(cut, "unexpected end of input");
    }
    check(&(empty() + " ^{}"), "invalid JSON: trailing text after the top-level value");
    for (expression, cause) in [
        (r#"{"Var":"x",^}"#, "expected a key in double quotes"),
        (r#"{^'Var':"x"}"#, "expected a key in double quotes"),
        (r#"{"Var" ^"x"}"#, "expected `:` after the key"),
        (r#"{"Var":"x" ^]"#, "expected `,` or `}`"),
        ("[1 ^2]", "expected `,` or `]`"),
        ("[1,^]", "expected a value"),
        ("^032", "expected a value"),
        ("^1.", "expected a value"),
        ("^-", "expected a value"),
        ("^/**/ 1", "expected a value"),
        ("^nul", "expected a value"),
        ("{\"Var\":\"x^\n\"}", "unclosed string, or a control character in it"),
        (r#"{"Var":"^\x41"}"#, "unknown escape in a string"),
        (r#"{"Var":"^\u+041"}"#, "unknown escape in a string"),
        (r#"{"Var":"é^\ud800\u0041"}"#, "a `\\u` escape is half of a surrogate pair"),
        (r#"{"Var":"^\udc00"}"#, "a `\\u` escape is half of a surrogate pair"),
    ] {
        check_expression(expression, &format!("invalid JSON: {cause}"));
    }
}

#[test]
fn bad_shapes() {
    for (expression, message) in [
        (r#"{^"Vra":"x"}"#, "unknown expression `Vra`; did you mean `Var`?"),
        (r#"{"Lit":{^"Char":"x"}}"#, "unknown literal `Char`; expected one of Bool, Int, Float"),
        (r#"{"Call":{^"calee":0}}"#, "unknown key `calee`; did you mean `callee`?"),
        (r#"{"Call":{^"a\nb":0}}"#, "unknown key `a\\nb`; expected one of callee, args"),
        (r#"{"Call":^{"args":[]}}"#, "missing key `callee`"),
        (r#"{"Call":{"args":[],^"\u0061rgs":[]}}"#, "duplicate key `args`"),
        (r#"{"Var":"x",^"Var":"y"}"#, "duplicate key `Var`"),
        (r#"{"Var":"x",^"Neg":"y"}"#, "expected one key in a variant, found the second key `Neg`"),
        (r#"^"Var""#, r#"`Var` carries data: write it as {"Var": ...}"#),
        (r#"{"Lit":{"Int":^[8,true,"1"]}}"#, "expected an object, found an array"),
        ("^{}", "expected an expression, found an empty object"),
        ("^null", "expected an expression, found null"),
        (r#"{"Var":^1}"#, "expected a string, found the number `1`"),
        (r#"{"Lit":{"Bool":^"true"}}"#, "expected a boolean, found a string"),
        (r#"{"Cmp":{"op":{"Eq":^[]}}}"#, "expected null, found an array"),
        (
            r#"{"Lit":{"Int":{"bits":^8.0}}}"#,
            "expected a whole number from 0 to 4294967295, found the number `8.0`",
        ),
    ] {
        check_expression(expression, message);
    }
}

#[test]
fn bad_numbers() {
    for (signed, value) in [(true, "+1"), (true, ""), (true, "-"), (true, "1_0"), (true, " 1"), (false, "-0")]
    {
        let cause = "expected decimal digits, after a `-` only if signed";
        check_expression(
            &mark(literal(8, signed, value)),
            &format!("invalid integer literal `{value}`: {cause}"),
        );
    }
    for value in ["1.5", "0X3f800000", "0x3f80000", "0x+f800000", "0x3f80000g"] {
        let cause = "expected its bits as `0x` and 8 hex digits";
        check_expression(&mark(float(value)), &format!("invalid float literal `{value}`: {cause}"));
    }
    let widths = "expected 1, 8, 16, 32, 64 or 128 bits";
    check_expression(&mark(literal(0, true, "0")), &format!("unsupported integer width 0; {widths}"));
    check(&program(mark(I32.replace("32", "24")), "[]"), &format!("unsupported integer width 24; {widths}"));
    check(
        &program(mark(F32.replace("32", "96")), "[]"),
        "unsupported float width 96; expected 16, 32 or 64 bits",
    );
}

#[test]
fn bad_annotations() {
    check_expression(&binary(located(1, X), "Add", mark(located(1, X))), "duplicate annotation id 1");
    for (from, to, defect) in [
        ("main.wave", "", "the file name is empty or holds NUL"),
        ("main.wave", "a\\u0000", "the file name is empty or holds NUL"),
        (":5", ":0", "lines and columns start at 1"),
        (":9", ":4", "it ends before it starts"),
    ] {
        check_expression(
            &mark(located(1, X).replace(from, to)),
            &format!("invalid source of annotation 1: {defect}"),
        );
    }
}

#[test]
fn bad_envelopes() {
    let version = "unsupported AST format_version 99; expected 2, 3, 4 or 5";
    check(&empty().replace(":2", ":^99"), version);
    check(r#"{"program":{"classes":[1e9,{}]},"news":true,"format_version":^99}"#, version);
    check(&empty().replace(":1", ":^2"), "unsupported AST semantics_version 2; expected 1");
    check(
        &empty().replacen("[]", r#"[^"simd"]"#, 1),
        "unsupported AST feature `simd`; the only one is `native`",
    );
    check(r#"^{"globals":[],"functions":[]}"#, "missing key `format_version`");
    check(r#"^{"format_version":2}"#, "missing key `semantics_version`");
    check(r#"{^"formatVersion":2}"#, "unknown key `formatVersion`; did you mean `format_version`?");
    check(r#"{"format_version":2,^"format_version":2}"#, "duplicate key `format_version`");
    check("^[]", "expected an object with a `format_version`, found an array");
}

#[test]
fn each_node_needs_its_format_and_is_encoded_in_it() {
    for (expression, node, required) in [
        (binary(X, "Div", X), "Div", 3),
        (node!(BitNot(X)), "BitNot", 3),
        (located(1, X), "Located", 4),
        (node!(Neg(X)), "Neg", 5),
        (node!(Deref(X)), "Deref", 5),
    ] {
        let stated = required - 1;
        let source = evaluating(I32, mark(&expression)).replacen(":5", &format!(":{stated}"), 1);
        check(
            &source,
            &format!("format_version is {stated}, but `{node}` nodes require AST format {required}"),
        );
        let encoded = encode(&decode(&evaluating(I32, expression)).unwrap()).unwrap();
        assert!(encoded.starts_with(&format!(r#"{{"format_version":{required},"#)), "{encoded}");
    }
    let both = evaluating(pair(), mark(node!(BitNot(X)))).replacen(":5", ":2", 1);
    check(&both, "format_version is 2, but `BitNot` nodes require AST format 3");
}

#[test]
fn encoding_keeps_the_way_that_arrays_are_copied() {
    for format in ["2", "5"] {
        let source = program(array(I32, 2), "[]").replacen('5', format, 1);
        let encoded = encode(&decode(&source).unwrap()).unwrap();
        assert_eq!(encoded.replace(r#","link_name":null"#, ""), source);
    }
}

#[test]
fn programs_survive_a_round_trip() {
    let odd_name = evaluating(I32, var(r#"\"\\\/\b\f\n\r\t\u0000é\u00e9\ud83d\udc0b{"#));
    assert!(encode(&decode(&odd_name).unwrap()).unwrap().contains(r#"\"\\/\b\f\n\r\t\u0000éé🐋{"#));
    for source in samples().into_iter().chain([odd_name, empty()]) {
        let program = decode(&source).unwrap();
        assert_eq!(decode(&encode(&program).unwrap()).unwrap(), program);
    }
}

#[test]
fn spelling_does_not_matter() {
    let plain = program(BOOL, list![declare("y", BOOL, "null"), text("Break")]);
    for other in [
        format!("\u{feff}{plain}"),
        plain.replace(',', "\t,\r\n           "),
        plain.replace(r#","init":null"#, ""),
        plain.replace(BOOL, r#"{"Bool":null}"#).replace(r#""Break""#, r#"{"Break":null}"#),
        plain.replace(r#"{"format_version":5,"#, "{").replace("]}}", r#"]},"format_version":2}"#),
    ] {
        assert_eq!(decode(&other).unwrap(), decode(&plain).unwrap());
    }
}

#[test]
fn a_tree_that_would_not_decode_is_not_encoded() {
    let mut tree = decode(&program(I32, "[]")).unwrap();
    tree.functions[0].return_type = TypeKind::Float { bits: 8 }.into();
    assert!(matches!(encode(&tree).unwrap_err().kind, InterchangeErrorKind::Malformed(_)));
}

#[test]
fn places_count_unicode_scalars_and_have_a_path() {
    let marked = evaluating(I32, format!("\r\n{}", binary(var("🐋é\\n"), "Add", r#"{^"Foo":1}"#)));
    let (source, position) = unmarked(&marked);
    let error = decode(&format!("\u{feff}{source}")).unwrap_err();
    assert_eq!(error.position, position);
    assert_eq!(error.path, "$.program.functions[0].body[0].ExprStmt.Binary.right.Foo");

    for (marked, path) in [("^[]", "$"), (r#"[[],{}, ^{"a":1}]"#, "$[2]"), (r#"{"a":[1],"b":^[2]}"#, "$.b")] {
        let (source, position) = unmarked(marked);
        assert_eq!(path_at(&source, position).unwrap(), path);
    }
    assert_eq!(path_at("[]", Position::default()), None);
    assert_eq!(path_at("[]", Position { line: 2, column: 1 }), None);
}
