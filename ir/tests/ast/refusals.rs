//! Programs that decode but do not lower.

use ir::Target;
use ir::lower_ast::ast::{ExprKind, Literal, StmtKind};
use ir::lower_ast::interchange::decode;
use ir::lower_ast::{LowerError, lower};

use crate::json::*;

/// The message includes the origin.
#[track_caller]
pub fn check(marked: impl AsRef<str>, message: &str) -> LowerError {
    let (source, position) = unmarked(marked.as_ref());
    let error = lower(&decode(&source).unwrap(), Target::X86_64_LINUX).unwrap_err();
    assert_eq!((error.message().as_str(), error.position), (message, position));
    error
}

/// Checks an expression in which `x` has type `ty`.
#[track_caller]
fn check_expression(ty: impl AsRef<str>, marked: impl AsRef<str>, message: &str) {
    check(evaluating(ty, marked), message);
}

/// Checks a statement in which `x` is an `i32`.
#[track_caller]
fn check_statement(marked: impl AsRef<str>, message: &str) {
    check(program(I32, list![marked.as_ref()]), message);
}

fn declaration(name: &str, signature: &str, linkage: &str, link_name: &str) -> String {
    object!(name = text(name), signature = signature, linkage = text(linkage), link_name = link_name)
}

fn global(name: &str, init: impl AsRef<str>) -> String {
    object!(name = text(name), ty = I32, init = init.as_ref())
}

#[test]
fn functions() {
    let f = function("f", "[]", VOID, "[]");
    check(document(2, "[]", "[]", &list![f, mark(&f)]), "duplicate function `f`");
    let twice = function("f", &list![member("p", I32), mark(member("p", U8))], VOID, "[]");
    check(document(2, "[]", "[]", &list![twice]), "duplicate parameter `p`");

    let plain = signature("[]", I32, "SysV64");
    let prototype = declaration("f", &plain, "Internal", "null");
    let conflict = "function `f` was declared with another signature, linkage or link name";
    check(document(2, &list![prototype], "[]", &list![mark(&f)]), conflict);

    let import = |name, signature: &str| declaration(name, signature, "External", &text("symbol"));
    for (declarations, message) in [
        (list![mark(&prototype)], "internal function `f` is declared but has no body"),
        (list![import("a", &plain), mark(import("b", &plain))], "two functions have the link name `symbol`"),
        (
            list![mark(import("a", &plain.replace("false", "true")))],
            "variadic signatures are not supported without the `native` feature",
        ),
        (
            list![mark(import("a", &signature(&list![VOID], I32, "Whale")))],
            "a signature cannot have a void parameter",
        ),
        (
            list![mark(import("a", &signature("[]", &pair(), "SysV64")))],
            "a SysV64 function cannot take or return an array or struct by value without the `native` feature",
        ),
        (
            list![mark(declaration("a", &plain, "External", "null"))],
            "an external item needs a link name that is not empty and has no NUL",
        ),
        (
            list![mark(declaration("a", &plain, "Internal", &text("a")))],
            "an internal item cannot have a link name",
        ),
    ] {
        check(document(5, &declarations, "[]", "[]"), message);
    }
}

#[test]
fn globals() {
    let one = global("one", int(1));
    check(document(2, "[]", &list![one, mark(&one)], "[]"), "duplicate global `one`");
    check(document(2, "[]", &list![global("early", mark(var("one"))), one], "[]"), "unknown variable `one`");
    let assigning = function("f", "[]", VOID, list![mark(node!(Assign: name = text("one"), value = int(2)))]);
    let message = "unknown variable `one`: the global of that name is a constant, and has no address";
    check(document(2, "[]", &list![one], &list![assigning]), message);
}

#[test]
fn names() {
    let misspelt = list![declare("counter", I32, X), node!(ExprStmt(mark(var("countre"))))];
    check(program(I32, misspelt), "unknown variable `countre`; did you mean `counter`?");
    check_expression(I32, mark(call("ff", list![var("later")])), "unknown function `ff`; did you mean `f`?");
    check_expression(I32, mark(node!(FunctionRef(text("x")))), "unknown function `x`");
    check_expression(I32, mark(var("f")), "unknown variable `f`");
    check_statement(declare("y", I32, mark(var("y"))), "unknown variable `y`");
    let inner = node!(While: cond = TRUE, body = list![declare("y", I32, X)]);
    check(program(I32, list![inner, node!(ExprStmt(mark(var("y"))))]), "unknown variable `y`");
    let assigned = list![constant("k", I32, int(1)), mark(node!(Assign: name = text("k"), value = X))];
    check(program(I32, assigned), "constant `k` cannot be assigned to, and has no address");
}

#[test]
fn types() {
    let no_layout = "has no layout: it is or holds void, or its size exceeds 64 bits";
    let fields = |fields| node!(Struct: fields = fields);
    for (ty, message) in [
        (mark(node!(Opaque(text("File")))), "unsupported opaque type `File`"),
        (mark(VOID), &format!("type void {no_layout}")),
        (mark(array(I32, 1 << 62)), &format!("type array<i32, 4611686018427387904> {no_layout}")),
        (fields(list![member("a", U8), mark(member("a", U8))]), "duplicate field `a`"),
        (fields(list![mark(member("", U8))]), "a field needs a name that is not empty"),
        (
            fields(list![member("a", &mark(pair()))]),
            "a field must be a scalar without the `native` feature, found struct{u8, i32}",
        ),
    ] {
        check_statement(declare("y", ty, "null"), message);
    }
    check_expression(node!(Ptr(VOID)), node!(Deref(mark(X))), &format!("type void {no_layout}"));
}

#[test]
fn literals_out_of_range() {
    for (bits, signed, value) in [
        (1, true, "1"),
        (1, false, "2"),
        (8, true, "-129"),
        (32, true, "2147483648"),
        (128, false, "340282366920938463463374607431768211456"),
    ] {
        let message =
            format!("integer literal `{value}` is out of range for {}{bits}", if signed { 'i' } else { 'u' });
        check_expression(I32, mark(literal(bits, signed, value)), &message);
    }
}

#[test]
fn operators() {
    check_expression(
        U8,
        mark(binary(X, "ShiftLeft", int(1))),
        "type mismatch: the operands of `ShiftLeft` are u8 and i32",
    );
    check_expression(BOOL, mark(binary(X, "Add", X)), "`Add` does not take operands of type bool");
    check_expression(BOOL, mark(binary(X, "Lt", X)), "`Lt` does not take operands of type bool");
    check_expression(F32, mark(node!(BitNot(X))), "`BitNot` does not take operands of type f32");
    check_expression(
        node!(Ptr(U8)),
        mark(binary(X, "Eq", X)),
        "comparing pointers needs the `native` feature",
    );
    let logical = "type mismatch in the operand of a logical operator: expected bool, found i32";
    check_expression(I32, binary(TRUE, "LogicalOr", mark(X)), logical);
    let cast = |value: &str, ty: &str| node!(Cast: value = value, ty = ty, kind = text("Numeric"));
    check_expression(
        I32,
        cast(&var("later"), &mark(F32)),
        "the type of a `Cast` must be an integer without the `native` feature, found f32",
    );
    check_expression(
        BOOL,
        cast(&mark(X), U8),
        "the operand of a `Cast` must be an integer without the `native` feature, found bool",
    );
}

#[test]
fn calls() {
    check_expression(
        I32,
        mark(call("f", list![TRUE, X])),
        "wrong argument count: the callee takes 1, the call passes 2",
    );
    check_expression(
        I32,
        call("f", list![mark(TRUE)]),
        "type mismatch in an argument: expected i32, found bool",
    );
    check_expression(I32, node!(Neg(mark(call("f", list![X])))), "a void call is used as a value");
    let indirect = node!(Call: callee = node!(Indirect(X)), args = list![var("later")]);
    check_expression(I32, mark(indirect), "a callee must be a function pointer, found i32");
}

#[test]
fn statements() {
    check_statement(mark(text("Break")), "`Break` outside a loop");
    let after_loop = list![node!(While: cond = TRUE, body = "[]"), mark(text("Continue"))];
    check(program(I32, after_loop), "`Continue` outside a loop");
    check_statement(mark(node!(Return(call("f", list![X])))), "a void function cannot return a value");
    check_statement(
        node!(While: cond = mark(X), body = "[]"),
        "type mismatch in the condition: expected bool, found i32",
    );
    check_statement(declare("y", U8, mark(X)), "type mismatch in the initialiser: expected u8, found i32");
    let assignment = node!(Assign: name = text("x"), value = mark(TRUE));
    check_statement(assignment, "type mismatch in the assigned value: expected i32, found bool");
    let returning =
        |statement: String| document(2, "[]", "[]", &list![function("f", "[]", I32, list![statement])]);
    check(returning(mark(node!(Return("null")))), "`Return` needs a value of type i32");
    check(
        returning(node!(Return(mark(TRUE)))),
        "type mismatch in the returned value: expected i32, found bool",
    );
}

#[test]
fn constants() {
    let not_constant = "not a constant expression: only literals, constants and operators are allowed";
    let (quotient, zero) = (binary(int(1), "Div", int(0)), "division by zero in a constant expression");
    let decided = binary(TRUE, "LogicalOr", binary(&quotient, "Eq", int(0)));
    for (init, message) in [
        (mark(X), not_constant),
        (mark(node!(Cast: value = int(1), ty = I32, kind = text("Checked"))), not_constant),
        (binary(mark(&quotient), "Add", &quotient), zero),
        (binary(binary(mark(&quotient), "Eq", int(1)), "LogicalOr", TRUE), zero),
        (mark(binary(int(1), "Rem", int(0))), "remainder by zero in a constant expression"),
        (binary(&quotient, "Add", mark(var("later"))), "unknown variable `later`"),
        (mark(decided), "type mismatch in the initialiser: expected i32, found bool"),
    ] {
        check_statement(constant("k", I32, init), message);
    }
}

#[test]
fn aggregates() {
    let value = |name| object!(name = text(name), value = literal(8, false, "1"));
    let structure = |fields| node!(Struct: ty = pair(), fields = fields);
    let elements = |ty: &str, elements| node!(Array: ty = ty, elements = elements);
    let field =
        |layout: &str, base: &str, name| node!(Field: base = base, layout = layout, name = text(name));
    for (expression, message) in [
        (mark(structure(list![value("a")])), "the struct literal lacks field `b`"),
        (structure(list![value("a"), mark(value("a"))]), "duplicate field `a`"),
        (structure(list![mark(value("A"))]), "unknown field `A`; did you mean `a`?"),
        (
            structure(list![object!(name = text("a"), value = mark(X)), value("b")]),
            "type mismatch in the initialiser: expected u8, found i32",
        ),
        (mark(elements(&array(I32, 2), list![X])), "the array type has 2 elements, but its literal has 1"),
        (
            elements(&mark(I32), list![]),
            "the type of an `Array` literal must be an array of scalars without the `native` feature, found i32",
        ),
        (mark(field(&pair(), X, "c")), "unknown field `c`"),
        (field(&mark(I32), X, "a"), "the layout of `Field` must be a struct, found i32"),
        (
            field(&pair(), &mark(X), "a"),
            "type mismatch in the base of `Field`: expected struct{u8, i32}, found i32",
        ),
    ] {
        check_expression(I32, expression, message);
    }
}

#[test]
fn places() {
    let (pointer, empty) = (node!(Ptr(array(I32, 2))), array(I32, 0));
    check_expression(
        I32,
        node!(AddressOf(mark(int(1)))),
        "expected a place: a `Var`, `Deref`, `Field` or `Index`",
    );
    check_expression(I32, node!(Deref(mark(X))), "the operand of `Deref` must be a data pointer, found i32");
    let through_pointer = node!(Index: base = mark(X), index = int(0));
    check_expression(
        &pointer,
        through_pointer,
        "the base of `Index` must be an array, found ptr<array<i32, 2>>",
    );
    check_expression(
        &empty,
        node!(Index: base = X, index = mark(TRUE)),
        "an index must be an integer, found bool",
    );
    let volatile = "the target of a volatile access must be a scalar, found array<i32, 2>";
    check_expression(&pointer, node!(VolatileLoad(mark(X))), volatile);
    let zero_sized = "cannot step over elements of the zero-sized type array<i32, 0>";
    check_expression(node!(Ptr(empty)), mark(node!(PointerOffset: base = X, index = int(1))), zero_sized);
    check_expression(array(&empty, 2), mark(node!(Index: base = X, index = int(1))), zero_sized);
}

#[test]
fn errors_name_their_origin() {
    let inner = evaluating(I32, located(1, binary(located(2, X), "Add", located(3, mark(var("missing"))))));
    let error = check(inner, "main.wave:3:5: original @n3: unknown variable `missing`");
    assert!(error.to_string().ends_with(&format!("`missing` (line 1, column {})", error.position.column)));

    let whole = "main.wave:1:5: original @n1: type mismatch in the initialiser: expected u8, found i32";
    check_statement(declare("y", U8, mark(located(1, located(2, X)))), whole);
    let quotient = located(1, binary(located(2, mark(binary(int(1), "Div", int(0)))), "Add", int(1)));
    check_statement(
        constant("k", I32, quotient),
        "main.wave:2:5: original @n2: division by zero in a constant expression",
    );
    let spanless = node!(Located: annotation = object!(id = 7), statement = mark(text("Break")));
    check_statement(spanless, "original @n7: `Break` outside a loop");
}

#[test]
fn trees_built_in_rust_are_checked_like_text() {
    let mut tree = decode(&evaluating(I32, located(1, X))).unwrap();
    let body = &mut tree.functions[0].body;
    body.push(body[0].clone());
    assert_eq!(lower(&tree, Target::X86_64_LINUX).unwrap_err().message(), "duplicate annotation id 1");

    let odd = ExprKind::Lit(Literal::Float { bits: 0, value: "0x".into() });
    tree.functions[0].body = vec![StmtKind::ExprStmt(odd.into()).into()];
    let error = lower(&tree, Target::X86_64_LINUX).unwrap_err();
    assert_eq!(error.to_string(), "unsupported float width 0; expected 16, 32 or 64 bits");
}
