//! The IR that each node becomes.

use ir::{Module, print_module};

use crate::json::*;

/// Compares the end of the last function's text, without indentation and without a final `ret void`.
#[track_caller]
fn check(source: impl AsRef<str>, expected: &str) {
    let lines = |text: &str| text.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let printed = lines(&print_module(&module(source.as_ref())));
    let body = printed.trim_end_matches(['}', '\n']).trim_end_matches("\nret void");
    assert!(body.ends_with(&lines(expected)), "{printed}\ndoes not end with\n{}", lines(expected));
}

fn index(base: impl AsRef<str>, index: impl AsRef<str>) -> String {
    node!(Index: base = base.as_ref(), index = index.as_ref())
}

#[test]
fn calls() {
    check(
        include_str!("../fixtures/ast-v2-calls.json"),
        r#"declare @f0 "magnitude": sysv64 (i32) -> i32, linkage external, link_name "abs"
        declare @f1 "double": whale (i32) -> i32, linkage internal
        declare @f2 "main": whale () -> i32, linkage internal

        fn @double(n: i32) -> i32, id @f1 {
        entry:
          %v1: ptr<i32> = alloca i32, align 4
          store i32 %v0, ptr<i32> %v1, align 4
          %v2: i32 = load i32, ptr<i32> %v1, align 4
          %v3: i32 = const i32 2
          %v4: i32 = mul i32 %v2, %v3
          ret i32 %v4
        }

        fn @main() -> i32, id @f2 {
        entry:
          %v6: ptr<fnptr<whale (i32) -> i32>> = alloca fnptr<whale (i32) -> i32>, align 8
          %v10: ptr<i32> = alloca i32, align 4
          %v5: fnptr<whale (i32) -> i32> = function_addr @f1
          store fnptr<whale (i32) -> i32> %v5, ptr<fnptr<whale (i32) -> i32>> %v6, align 8
          %v7: fnptr<whale (i32) -> i32> = load fnptr<whale (i32) -> i32>, ptr<fnptr<whale (i32) -> i32>> %v6, align 8
          %v8: i32 = const i32 -21
          %v9: i32 = call whale i32 indirect %v7(%v8)
          store i32 %v9, ptr<i32> %v10, align 4
          %v11: i32 = load i32, ptr<i32> %v10, align 4
          %v12: i32 = call sysv64 i32 @f0(%v11)
          ret i32 %v12"#,
    );
    let null = node!(NullFunction(signature("[]", VOID, "SysV64")));
    check(
        evaluating(I32, node!(Call: callee = node!(Indirect(null)), args = "[]")),
        "%v2: fnptr<sysv64 () -> void> = null_function
         call sysv64 void indirect %v2()",
    );
}

#[test]
fn a_prototype_fixes_the_id_of_its_body() {
    let prototype =
        object!(name = text("g"), signature = signature("[]", VOID, "Whale"), linkage = text("Internal"));
    let bodies = list![function("f", "[]", VOID, "[]"), function("g", "[]", VOID, "[]")];
    let module = module(&document(2, &list![prototype, prototype], "[]", &bodies));
    let numbers: Vec<_> = module.functions.iter().map(|body| module.declarations[body.id].number).collect();
    assert_eq!(numbers, [1, 0]);
}

#[test]
fn literals() {
    check(evaluating(I32, literal(8, true, "-0128")), "const i8 -128");
    check(evaluating(I32, literal(1, true, "-0")), "const i1 0");
    check(evaluating(I32, literal(128, false, &u128::MAX.to_string())), &format!("const u128 {}", u128::MAX));
    check(evaluating(I32, float("0xFFA01234")), "const f32 0xffa01234");
    check(evaluating(I32, TRUE), "const bool true");
}

#[test]
fn operators() {
    let table =
        "Add add add fadd; Sub sub sub fsub; Mul mul mul fmul; Div sdiv udiv fdiv; Rem srem urem frem;
        BitAnd and and; BitOr or or; BitXor xor xor; ShiftLeft shl shl; ShiftRight ashr lshr;
        Eq eq eq feq eq; Ne ne ne fne ne; Lt slt ult flt; Le sle ule fle; Gt sgt ugt fgt; Ge sge uge fge";
    for row in table.split(';') {
        let mut words = row.split_whitespace();
        let op = words.next().unwrap();
        for (word, (ty, name)) in words.zip([(I32, "i32"), (U8, "u8"), (F32, "f32"), (BOOL, "bool")]) {
            let opening = if op.len() == 2 { "= cmp" } else { "=" };
            check(evaluating(ty, binary(X, op, X)), &format!("{opening} {word} {name} %v2, %v3"));
        }
    }
    check(evaluating(U8, node!(BitNot(X))), "%v3: u8 = not u8 %v2");
    check(evaluating(F32, node!(Neg(X))), "%v3: f32 = neg f32 %v2");
}

#[test]
fn casts() {
    let u64 = U8.replace('8', "64");
    for (from, to, kind, expected) in [
        (I32, U8, "Numeric", "= trunc i32 %v2 to u8"),
        (I32, I32, "Numeric", "= bitcast i32 %v2 to i32"),
        (I32, &u64, "Numeric", "= sext i32 %v2 to u64"),
        (U8, I32, "Numeric", "= zext u8 %v2 to i32"),
        (U8, U8, "Checked", "= checked_int u8 %v2 to u8"),
    ] {
        check(evaluating(from, node!(Cast: value = X, ty = to, kind = text(kind))), expected);
    }
}

#[test]
fn logical_operators_branch() {
    check(
        evaluating(BOOL, binary(X, "LogicalAnd", binary(TRUE, "LogicalOr", X))),
        "  cbr bool %v2, label 1, label 2
         logical.rhs:
           %v3: bool = const bool true
           cbr bool %v3, label 4, label 3
         logical.cont:
           %v6: bool = phi bool [ %v2, 0 ], [ %v5, 4 ]
           ret void
         logical.rhs:
           %v4: bool = load bool, ptr<bool> %v1, align 1
           br label 4
         logical.cont:
           %v5: bool = phi bool [ %v3, 1 ], [ %v4, 3 ]
           br label 2",
    );
}

#[test]
fn control_flow() {
    let leaving = list![text("Break"), text("Continue")];
    let branch = node!(If: cond = TRUE, then_body = leaving, else_body = list![node!(Return(int(1)))]);
    let body = list![node!(While: cond = TRUE, body = list![branch])];
    check(
        document(2, "[]", "[]", &list![function("f", "[]", I32, body)]),
        r#"entry:
          br label 1
        while.cond:
          %v0: bool = const bool true
          cbr bool %v0, label 2, label 3
        while.body:
          %v1: bool = const bool true
          cbr bool %v1, label 4, label 5
        while.exit:
          trap reason="missing return"
        if.then:
          br label 3
        if.else:
          %v2: i32 = const i32 1
          ret i32 %v2
        if.cont:
          br label 1
        unreachable.cont:
          br label 1"#,
    );
}

#[test]
fn variables_hide_and_come_back() {
    let inner = list![declare("x", I32, X), declare("x", U8, "null")];
    let body = list![
        node!(If: cond = TRUE, then_body = "[]", else_body = inner),
        node!(Assign: name = text("x"), value = int(7))
    ];
    check(
        program(I32, &body),
        r#"  %v3: i32 = load i32, ptr<i32> %v1, align 4
          store i32 %v3, ptr<i32> %v4, align 4
          uninit u8, ptr<u8> %v5, align 1
          br label %b3
        %b3 "if.cont":
          %v6: i32 = const i32 7
          store i32 %v6, ptr<i32> %v1, align 4"#,
    );
    let function = &module(&program(I32, body)).functions[0];
    let variables =
        function.variables.iter().map(|x| (&*x.name, function.values[x.slot].number, x.is_parameter));
    assert_eq!(variables.collect::<Vec<_>>(), [("x", 1, true), ("x", 4, false), ("x", 5, false)]);
}

#[test]
fn constants_keep_their_trees() {
    let global = object!(name = text("N"), ty = I32, init = binary(int(i32::MAX.into()), "Add", int(3)));
    let body = list![
        constant("k", I32, binary(var("N"), "Mul", int(2))),
        constant("b", BOOL, binary(var("k"), "Lt", int(5))),
        node!(Return(binary(var("k"), "Sub", var("N"))))
    ];
    check(
        document(2, "[]", &list![global], &list![function("f", "[]", I32, body)]),
        r#"global @N: i32 = const i32 -2147483646, align 4, id @g0, init_expr add(i32 2147483647, i32 3)

        declare @f0 "f": whale () -> i32, linkage internal

        fn @f() -> i32, id @f0 {
        entry:
          %v0: i32 = const_decl "k" mul(i32 @g0, i32 2) => const i32 4
          %v1: bool = const_decl "b" lt(i32 %v0, i32 5) => const bool true
          %v2: i32 = const i32 -2147483646
          %v3: i32 = sub i32 %v0, %v2
          ret i32 %v3"#,
    );
    let skipped = binary(binary(int(1), "Div", int(0)), "Eq", node!(Neg(int(1))));
    check(
        program(I32, list![constant("k", BOOL, binary(TRUE, "LogicalOr", skipped))]),
        "logical_or(bool true, eq(div(i32 1, i32 0), neg(i32 1))) => const bool true",
    );
}

#[test]
fn arrays_are_copied_by_the_rule_of_their_format() {
    let copy = program(
        array(I32, 4),
        list![node!(Assign: name = text("x"), value = X), declare("y", array(I32, 4), X)],
    );
    check(
        copy.replacen(":5", ":2", 1),
        "%v2: array<i32, 4> = load array<i32, 4>, ptr<array<i32, 4>> %v1, align 16
         store array<i32, 4> %v2, ptr<array<i32, 4>> %v1, align 16
         %v3: array<i32, 4> = load array<i32, 4>, ptr<array<i32, 4>> %v1, align 16
         store array<i32, 4> %v3, ptr<array<i32, 4>> %v4, align 16",
    );
    check(
        copy,
        "%v2: ptr<array<i32, 4>> = alloca array<i32, 4>, align 16
         %v3: ptr<array<i32, 4>> = alloca array<i32, 4>, align 4
         store array<i32, 4> %v0, ptr<array<i32, 4>> %v1, align 16
         %v4: ptr<u8> = bitcast ptr<array<i32, 4>> %v2 to ptr<u8>
         %v5: ptr<u8> = bitcast ptr<array<i32, 4>> %v1 to ptr<u8>
         %v6: ptr<u8> = bitcast ptr<array<i32, 4>> %v3 to ptr<u8>
         %v7: u64 = const u64 16
         memcpy ptr<u8> %v6, ptr<u8> %v5, u64 %v7, align 4
         memcpy ptr<u8> %v4, ptr<u8> %v6, u64 %v7, align 4",
    );
}

#[test]
fn aggregates_are_passed_and_returned_by_value() {
    let field = node!(Field: base = call("f", list![X]), layout = pair(), name = text("b"));
    let body = list![node!(ExprStmt(field)), node!(Return(X))];
    check(
        document(5, "[]", "[]", &list![function("f", &list![member("x", &pair())], &pair(), body)]),
        "%v2: struct{u8, i32} = load struct{u8, i32}, ptr<struct{u8, i32}> %v1, align 4
         %v3: struct{u8, i32} = call whale struct{u8, i32} @f0(%v2)
         store struct{u8, i32} %v3, ptr<struct{u8, i32}> %v4, align 4
         %v5: u64 = const u64 0
         %v6: u64 = const u64 1
         %v7: ptr<i32> = gep %v4, %v5, %v6
         %v8: i32 = load i32, ptr<i32> %v7, align 4
         %v9: struct{u8, i32} = load struct{u8, i32}, ptr<struct{u8, i32}> %v1, align 4
         ret struct{u8, i32} %v9",
    );
}

#[test]
fn aggregate_literals_fill_a_slot_in_the_order_written() {
    let fields = list![object!(name = text("b"), value = int(7)), object!(name = text("a"), value = X)];
    check(
        evaluating(U8, node!(Struct: ty = pair(), fields = fields)),
        "uninit struct{u8, i32}, ptr<struct{u8, i32}> %v2, align 4
         %v3: i32 = const i32 7
         %v4: u64 = const u64 0
         %v5: u64 = const u64 1
         %v6: ptr<i32> = gep %v2, %v4, %v5
         store i32 %v3, ptr<i32> %v6, align 4
         %v7: u8 = load u8, ptr<u8> %v1, align 1
         %v8: u64 = const u64 0
         %v9: u64 = const u64 0
         %v10: ptr<u8> = gep %v2, %v8, %v9
         store u8 %v7, ptr<u8> %v10, align 1",
    );
    check(
        evaluating(I32, node!(Array: ty = array(BOOL, 1), elements = list![TRUE])),
        "uninit array<bool, 1>, ptr<array<bool, 1>> %v2, align 1
         %v3: bool = const bool true
         %v4: u64 = const u64 0
         %v5: u64 = const u64 0
         %v6: ptr<bool> = gep %v2, %v4, %v5
         store bool %v3, ptr<bool> %v6, align 1",
    );
}

#[test]
fn indices_are_checked_before_the_stored_value_is_computed() {
    check(
        program(array(BOOL, 3), list![node!(Store: place = index(X, int(2)), value = TRUE)]),
        r#"%v2: i32 = const i32 2
        %v3: i32 = const i32 0
        %v4: bool = icmp slt i32 %v2, %v3
        trap_if bool %v4, reason="array index out of bounds"
        %v5: u128 = checked_int i32 %v2 to u128
        %v6: u128 = const u128 3
        %v7: bool = icmp uge u128 %v5, %v6
        trap_if bool %v7, reason="array index out of bounds"
        %v8: u64 = const u64 0
        %v9: ptr<bool> = gep %v1, %v8, %v5
        %v10: bool = const bool true
        store bool %v10, ptr<bool> %v9, align 1"#,
    );
    check(
        evaluating(array(BOOL, 0), node!(AddressOf(index(X, literal(8, false, "0"))))),
        r#"%v2: u8 = const u8 0
        %v3: u128 = checked_int u8 %v2 to u128
        %v4: u128 = const u128 0
        %v5: bool = icmp uge u128 %v3, %v4
        trap_if bool %v5, reason="array index out of bounds"
        %v6: u64 = const u64 0
        %v7: ptr<bool> = gep %v1, %v6, %v3"#,
    );
}

#[test]
fn pointers() {
    let before = node!(PointerOffset: base = node!(AddressOf(X)), index = int(-1));
    let value = binary(node!(Deref(before)), "Add", node!(VolatileLoad(node!(AddressOf(X)))));
    check(
        program(I32, list![node!(VolatileStore: pointer = node!(AddressOf(X)), value = value)]),
        "%v2: i32 = const i32 -1
         %v3: ptr<i32> = gep %v1, %v2
         %v4: i32 = load i32, ptr<i32> %v3, align 4
         %v5: i32 = volatile_load i32, ptr<i32> %v1, align 4
         %v6: i32 = add i32 %v4, %v5
         volatile_store i32 %v6, ptr<i32> %v1, align 4",
    );
}

#[test]
fn instructions_have_the_position_of_their_node() {
    let body = |parts: [&str; 5]| {
        let sum = format!(
            "{}{}",
            parts[2],
            binary(format!("\n{}{X}", parts[3]), "Div", format!("{}{}", parts[4], int(0)))
        );
        let function = function(
            "f",
            &list![member("x", I32)],
            I32,
            list![format!("{}{}", parts[1], declare("é", I32, sum))],
        );
        document(3, "[]", "[]", &list![format!("{}{function}", parts[0])])
    };
    let [function, declaration, quotient, variable, zero] = std::array::from_fn(|marked| {
        unmarked(&body(std::array::from_fn(|part| if part == marked { "^" } else { "" }))).1
    });
    let module = module(&body([""; 5]));
    let (lowered, declared) = (&module.functions[0], &module.declarations.entries()[0]);
    let block = &lowered.blocks[lowered.entry];
    let positions: Vec<_> = block.instructions.iter().map(|step| step.location.position).collect();
    assert_eq!(
        [positions[1], positions[3], positions[4], positions[5], positions[6]],
        [declaration, variable, zero, quotient, declaration]
    );
    for location in [lowered.location, declared.location, block.terminator_location] {
        assert_eq!(location.position, function);
    }
}

/// The numbers of the `original` records, and the one that each step of the entry block is mapped to.
fn origins(module: &Module) -> (Vec<u64>, Vec<Option<u64>>) {
    let (origins, block) = (&module.sources.origins, &module.functions[0].blocks.entries()[0]);
    let steps = block.instructions.iter().map(|step| step.location).chain([block.terminator_location]);
    let mapped = steps.map(|location| location.origin.map(|id| origins[id].number)).collect();
    (origins.entries().iter().map(|origin| origin.number).collect(), mapped)
}

#[test]
fn instructions_map_to_the_innermost_wrapper() {
    let sum = located(2, binary(located(3, X), "Add", int(1)));
    let statement =
        node!(Located: annotation = annotation(1, "outer.wave"), statement = declare("y", I32, sum));
    let void_call = node!(ExprStmt(located(4, call("f", list![X]))));
    let module = module(&program(I32, list![statement, void_call]));
    let mapped = [0, 1, 0, 3, 2, 2, 1, 4, 4, 0].map(|id| Some(id).filter(|&id| id != 0));
    assert_eq!(origins(&module), (vec![3, 2, 1, 4], mapped.to_vec()));
    let files: Vec<_> = module.sources.files.entries().iter().map(|file| &file.path).collect();
    assert_eq!(files, ["main.wave", "outer.wave"]);
}

#[test]
fn only_a_wrapper_around_a_whole_constant_is_mapped() {
    let sum = |first| binary(located(first, int(1)), "Add", located(first + 1, int(2)));
    let global = object!(name = text("N"), ty = I32, init = located(1, sum(2)));
    let body = list![constant("a", I32, located(4, sum(5))), constant("b", I32, sum(7))];
    let module = module(&document(4, "[]", &list![global], &list![function("f", "[]", VOID, body)]));
    assert_eq!(origins(&module), ((1..=8).collect(), vec![Some(4), None, None]));
    assert_eq!(module.sources.origins[module.globals.entries()[0].location.origin.unwrap()].number, 1);
}
