//! What the `native` feature refuses, and what needs it. `jit-tests/cases/json` has what it means.

use ir::lower_ast::interchange::decode;

use crate::json::*;
use crate::refusals::check;

fn native(program: String, items: &str) -> String {
    program
        .replace(r#""features":[]"#, r#""features":["native"]"#)
        .replace(r#""globals":"#, &format!(r#"{items}"globals":"#))
}

#[track_caller]
fn check_statements(statements: String, message: &str) {
    check(native(program(I32, statements), ""), message);
}

#[test]
fn each_node_names_the_feature_that_it_needs() {
    let expressions = [
        node!(Text(text("a"))),
        node!(SizeOf(I32)),
        node!(Not(TRUE)),
        node!(Intrinsic: name = text("abs"), args = list![X]),
    ];
    let statements = expressions
        .map(|it| node!(ExprStmt(it)))
        .into_iter()
        .chain([node!(Trap(text("a"))), node!(Label(text("a")))]);
    for source in statements.map(|it| program(I32, list![it])) {
        assert!(decode(&source).unwrap_err().to_string().contains("needs the `native` feature"), "{source}");
        module(&native(source, ""));
    }
}

#[test]
fn control_flow() {
    let (label, goto) = (node!(Label(text("top"))), |name| mark(node!(Goto(text(name)))));
    check_statements(list![label, goto("tap")], "unknown label `tap`; did you mean `top`?");
    check_statements(list![label, mark(&label)], "duplicate label `top`");
    check_statements(
        list![label, mark(node!(BreakLoop(text("top"))))],
        "no loop around this statement has the label `top`",
    );
    let block = node!(ExprStmt(node!(Block: body = list![label])));
    check_statements(
        list![goto("top"), block],
        "label `top` lies in a `Block`, which cannot be entered from outside",
    );
    check_statements(
        list![node!(ExprStmt(mark(text("TrapReason"))))],
        "`TrapReason` outside the `otherwise` of a `Try`",
    );
    let case = object!(values = list![text("1")], body = "[]");
    check_statements(list![node!(Switch: value = X, cases = list![case, mark(&case)])], "duplicate case `1`");
}

#[test]
fn casts_and_intrinsics() {
    let bits = mark(node!(Cast: value = X, ty = U8, kind = text("Bits")));
    check_statements(list![node!(ExprStmt(bits))], "a cast of kind `Bits` cannot convert i32 to u8");
    let few = mark(node!(Intrinsic: name = text("min"), args = list![X]));
    check_statements(
        list![node!(ExprStmt(few))],
        "wrong argument count: the callee takes 2, the call passes 1",
    );
}

#[test]
fn types_and_variables() {
    let holder = object!(name = text("A"), fields = list![member("a", &mark(node!(Named(text("A")))))]);
    check(
        native(program(I32, "[]"), &format!(r#""types":[{holder}],"#)),
        "type `A` holds itself; let it point to itself instead",
    );
    let misspelt = node!(Named(text("Nod")));
    let types = format!(r#""types":[{}],"#, object!(name = text("Node"), fields = "[]"));
    check(native(program(mark(misspelt), "[]"), &types), "unknown type `Nod`; did you mean `Node`?");
}
