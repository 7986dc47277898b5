//! TACKY as it prints.

use frontend_c::{Options, Source};

#[track_caller]
fn check(text: &str, expected: &[&str]) {
    let unit = frontend_c::preprocess(&Source::new("test.c", text), &Options::default()).unwrap();
    let printed = frontend_c::to_tacky(&unit).unwrap().to_string();
    assert_eq!(printed.lines().map(str::trim).collect::<Vec<_>>(), expected);
}

#[test]
fn unary_operators_are_not_folded() {
    let main = r#"Function("main", global, [])"#;
    check(
        "int main(void) { return ~2; }",
        &[main, r#"Unary(Complement, Constant(2), Var("tmp.0"))"#, r#"Return(Var("tmp.0"))"#],
    );
    check(
        "int main(void) { return -~(-8); }",
        &[
            main,
            r#"Unary(Negate, Constant(8), Var("tmp.0"))"#,
            r#"Unary(Complement, Var("tmp.0"), Var("tmp.1"))"#,
            r#"Unary(Negate, Var("tmp.1"), Var("tmp.2"))"#,
            r#"Return(Var("tmp.2"))"#,
        ],
    );
}

#[test]
fn a_member_of_an_element_takes_one_step() {
    check(
        "struct s { int a, b; }; long f(struct s *p, int i) { return p[i].b; }",
        &[
            r#"Function("f", global, [Var("p.0"), Var("i.1")])"#,
            r#"AddPtr(Var("p.0"), Var("i.1"), 8, Offset(4), Var("tmp.2"))"#,
            r#"Load(Var("tmp.2"), Var("tmp.3"))"#,
            r#"SignExtend(Var("tmp.3"), Var("tmp.4"))"#,
            r#"Return(Var("tmp.4"))"#,
        ],
    );
}

#[test]
fn conditions_become_jumps() {
    check(
        "int g(double); void f(int a, int b) { if (a && !b) g(1); }",
        &[
            r#"Function("f", global, [Var("a.0"), Var("b.1")])"#,
            r#"JumpIfZero(Var("a.0"), "label.0")"#,
            r#"JumpIfNotZero(Var("b.1"), "label.0")"#,
            r#"FunCall("g", [Constant(1.0)], Var("tmp.2"))"#,
            r#"Label("label.0")"#,
            "Return()",
        ],
    );
}

#[test]
fn only_what_exports_need_is_kept() {
    check(
        r#"static int unused(void) { return 1; } static short two[] = {0, 2}; short *p = two + 1; char *s = "a";"#,
        &[
            r#"StaticVariable("p", global, ptr<i16>, [Pointer(0, "two.static.2", 2)])"#,
            r#"StaticVariable("s", global, ptr<i8>, [Pointer(0, "literal.static.3", 0)])"#,
            r#"StaticVariable("two.static.2", local, array<i16, 2>, [Bytes(2, "\x02")])"#,
            r#"StaticConstant("literal.static.3", local, array<i8, 2>, [Bytes(0, "a\x00")])"#,
        ],
    );
}

#[test]
fn only_a_local_that_escapes_ends_with_its_block() {
    check(
        "void g(int *); void f(void) { { int kept, cells[1]; cells[0] = 1; g(&kept); } }",
        &[
            r#"Function("f", global, [])"#,
            r#"Begin(Var("kept.0"))"#,
            r#"GetAddress(Var("cells.1"), Var("tmp.2"))"#,
            r#"Store(Constant(1), Var("tmp.2"))"#,
            r#"GetAddress(Var("kept.0"), Var("tmp.3"))"#,
            r#"FunCall("g", [Var("tmp.3")])"#,
            r#"End(Var("kept.0"))"#,
            "Return()",
        ],
    );
}

#[test]
fn many_exits_from_many_locals_take_linear_code() {
    let lines = |count: usize| {
        let each = |line: fn(usize) -> String| (0..count).map(line).collect::<String>();
        let text = format!(
            "int g(int *); void f(void) {{ {{ {} }} {} }}",
            each(|n| format!("int v{n}; if (g(&v{n})) goto l{n};")),
            each(|n| format!("l{n}: g(0);"))
        );
        let unit = frontend_c::preprocess(&Source::new("test.c", text), &Options::default()).unwrap();
        frontend_c::to_tacky(&unit).unwrap().to_string().lines().count()
    };
    assert!(lines(1000) < 11 * lines(100));
}
