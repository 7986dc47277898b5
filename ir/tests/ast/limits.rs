//! Large and deep programs.

use ir::lower_ast::ast::{ExprKind, StmtKind, TypeKind};
use ir::lower_ast::interchange::{DEFAULT_MAX_INPUT_BYTES, decode, decode_with_limit, encode};
use ir::lower_ast::{MAX_DEPTH, lower};
use ir::{MAX_TYPE_DEPTH, Target};

use crate::json::*;

/// `core`, put `count` times into the `@` of `wrapper`.
fn nested(wrapper: &str, count: u32, core: &str) -> String {
    let (before, after) = wrapper.split_once('@').unwrap();
    [&before.repeat(count as usize), core, &after.repeat(count as usize)].concat()
}

/// Programs whose deepest node is at `depth`.
fn deep_programs(depth: u32) -> [String; 5] {
    let else_if = node!(If: cond = TRUE, then_body = "[]", else_body = "[@]");
    [
        evaluating(I32, nested(&binary("@", "Add", X), depth - 2, X)),
        evaluating(BOOL, nested(&binary(X, "LogicalOr", "@"), depth - 2, X)),
        program(I32, list![constant("k", I32, nested(&binary("@", "Add", int(1)), depth - 2, &int(1)))]),
        program(I32, list![nested(&else_if, depth - 1, &node!(Return("null")))]),
        evaluating(
            I32,
            nested(
                &node!(Deref(node!(AddressOf("@")))),
                (depth - 2) / 2,
                &nested(r#"{"Neg":@}"#, depth % 2, X),
            ),
        ),
    ]
}

fn deepest_programs() -> impl Iterator<Item = String> {
    let deep_type = program(nested(r#"{"Ptr":@}"#, MAX_TYPE_DEPTH - 1, I32), "[]");
    deep_programs(MAX_DEPTH).into_iter().chain([deep_type])
}

fn on_a_small_stack(test: fn()) {
    std::thread::Builder::new().stack_size(128 << 10).spawn(test).unwrap().join().unwrap();
}

#[test]
fn the_greatest_depth_is_ordinary_input() {
    on_a_small_stack(|| {
        for source in deepest_programs() {
            let tree = decode(&source).unwrap();
            assert!(decode(&encode(&tree).unwrap()).unwrap() == tree.clone());
            assert!(format!("{tree:?}").starts_with("Program"));
            assert_eq!(lower(&tree, Target::X86_64_LINUX).unwrap().functions.len(), 1);
        }
    });
    deepest_programs().for_each(|source| drop(module(&source)));
}

#[test]
fn greater_depth_is_refused_briefly() {
    let deep_type = program(nested(r#"{"Ptr":@}"#, MAX_TYPE_DEPTH, I32), "[]");
    let far_too_deep = evaluating(I32, nested(r#"{"Neg":@}"#, 200_000, X));
    for source in deep_programs(MAX_DEPTH + 1).into_iter().chain([deep_type, far_too_deep]) {
        let message = decode(&source).map(drop).unwrap_err().to_string();
        assert!(message.contains("limit") && message.contains(" more)") && message.len() < 500, "{message}");
    }
}

#[test]
fn positions_hold_within_and_after_deep_nodes() {
    let deep = |core: &str| nested(&binary(var("é\\n"), "Add", "\n @"), 500, core);
    for (expression, message) in [
        (deep(r#"{^"Vra":"x"}"#), "unknown expression `Vra`"),
        (deep(r#"{"Var":"x"^]"#), "invalid JSON"),
        (binary(deep(&int(1)), "Add", r#"{"Var":^1}"#), "expected a string"),
    ] {
        let (source, position) = unmarked(&evaluating(I32, expression));
        let error = decode(&source).unwrap_err();
        assert!(error.position == position && error.to_string().starts_with(message), "{error}");
    }
}

#[test]
fn trees_built_in_rust_meet_the_same_limits() {
    on_a_small_stack(|| {
        let mut deep_expression = decode(&program(I32, "[]")).unwrap();
        let mut deep_type = deep_expression.clone();
        let chain =
            (0..100_000).fold(ExprKind::Var("x".into()), |inner, _| ExprKind::Neg(Box::new(inner.into())));
        deep_expression.functions[0].body.push(StmtKind::ExprStmt(chain.into()).into());
        let chain = (0..100_000).fold(TypeKind::Bool, |inner, _| TypeKind::Ptr(Box::new(inner.into())));
        deep_type.functions[0].return_type = chain.into();
        for tree in [deep_expression, deep_type] {
            assert!(lower(&tree, Target::X86_64_LINUX).unwrap_err().to_string().contains("limit"));
            assert!(encode(&tree).unwrap_err().to_string().contains("limit"));
        }
    });
}

#[test]
fn the_size_limit_can_be_moved() {
    let mut source = program(I32, "[]");
    source += &" ".repeat(DEFAULT_MAX_INPUT_BYTES + 1 - source.len());
    assert_eq!(
        decode(&source).unwrap_err().to_string(),
        "the input is larger than the limit of 8388608 bytes"
    );
    assert_eq!(decode_with_limit(&source, source.len()).unwrap().functions.len(), 1);
}

#[test]
fn huge_names_give_short_messages() {
    let name = "\\u202e🐋".repeat(50_000);
    let unknown_key = decode(&evaluating(I32, format!(r#"{{"{name}":1}}"#))).unwrap_err();
    let unknown_variable =
        lower(&decode(&evaluating(I32, var(&name))).unwrap(), Target::X86_64_LINUX).unwrap_err();
    for message in [unknown_key.to_string(), unknown_variable.to_string()] {
        assert!(message.len() < 700 && !message.contains('\u{202e}'), "{message}");
    }
}

#[test]
fn many_variables_and_functions() {
    let variables: Vec<_> = (0..5000).map(|n| declare(&format!("v{n}"), I32, X)).collect();
    assert_eq!(module(&program(I32, list![variables.join(",")])).functions[0].variables.len(), 5001);
    let calling = |n: u32| list![node!(ExprStmt(call(&format!("f{}", (n + 1) % 20_000), "[]")))];
    let functions: Vec<_> = (0..20_000).map(|n| function(&format!("f{n}"), "[]", VOID, calling(n))).collect();
    assert_eq!(module(&document(2, "[]", "[]", &list![functions.join(",")])).functions.len(), 20_000);
}
