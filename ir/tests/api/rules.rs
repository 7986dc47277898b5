//! Each rule of the verifier that text can break.
//!
//! A case is a piece of a module. Where a line ends in `// CAUSE`, the module must be refused at that line
//! with that cause; any other must verify.

use crate::{module_text, parse};

#[track_caller]
fn check(items: &str) {
    let text = module_text(9, items);
    let expected =
        (1..).zip(text.lines()).find_map(|(number, line)| Some((number, line.split_once("// ")?.1)));
    match (ir::verify_module(&parse(&text)), expected) {
        (Ok(()), None) => {}
        (Err(error), Some((line, cause)))
            if error.location.position.line == line && error.to_string().contains(cause) => {}
        (outcome, _) => {
            panic!("{:?} for\n{text}", outcome.map_err(|error| (error.to_string(), error.location)))
        }
    }
}

/// Values that the cases may use, by the names that stand for their numbers.
const VALUES: [(&str, &str); 14] = [
    ("%int", "i32"),
    ("%uint", "u32"),
    ("%len", "u64"),
    ("%bit", "u1"),
    ("%flag", "bool"),
    ("%real", "f32"),
    ("%bytes", "ptr<u8>"),
    ("%opaque", "ptr<void>"),
    ("%code", "fnptr<whale (i32) -> void>"),
    ("%pair", "tuple<i32, bool>"),
    ("%record", "struct{i32}"),
    ("%nested", "ptr<struct{u8, array<i32, 2>}>"),
    ("%empty", "ptr<array<u8, 0>>"),
    ("%huge", "ptr<array<u64, 18446744073709551615>>"),
];

/// Checks the blocks of a void function that has [`VALUES`] as parameters. The first needs no label.
#[track_caller]
fn check_body(prefix: &str, body: &str) {
    let (mut body, mut types, mut params) = (body.to_owned(), Vec::new(), Vec::new());
    for (number, (name, ty)) in (100..).zip(VALUES) {
        body = body.replace(name, &format!("%v{number}"));
        types.push(ty);
        params.push(format!(r#"%v{number} "": {ty}"#));
    }
    let (types, params) = (types.join(", "), params.join(", "));
    check(&format!(
        r#"{prefix} declare @f0 "f": whale ({types}) -> void, linkage internal
        declare @f1 "g": whale (i32) -> i32, linkage external, link_name "g"
        storage @g0 "s": u8 = uninitialized, align 1, access readwrite, linkage internal
        fn @f0 "f"({params}) -> void, entry %b0 {{ %b0 "": {body}
        }}"#
    ));
}

/// Each line is a case.
#[track_caller]
fn check_instructions(prefix: &str, cases: &str) {
    cases.trim().lines().for_each(|case| check_body(prefix, &format!("{case}\n ret void")));
}

#[test]
fn arithmetic() {
    check_instructions(
        "",
        "
        %v0: i32 = undef i32 // `undef` is not a value
        %v0: i32 = add i32 %int, %uint // expected i32, found u32
        %v0: bool = and bool %flag, %flag // `and` needs an integer, found bool
        %v0: f32 = mul f32 %real, %real // needs an integer
        %v0: u32 = ashr u32 %uint, %uint
        %v0: u32 = sdiv u32 %uint, %uint // needs a signed integer
        %v0: i32 = urem i32 %int, %int // needs an unsigned integer
        %v0: i32 = fadd i32 %int, %int // needs a float
        %v0: bool = not bool %flag // needs an integer
        %v0: bool = neg bool %flag // needs an integer or float
        %v0: struct{i32} = mov struct{i32} %record
        %v0: tuple<u32, bool> = sadd_chk u32 %uint, %uint // needs a signed integer
        %v0: tuple<i32, bool> = umul_chk i32 %int, %int // needs an unsigned integer
        %v0: struct{i32, bool} = sadd_chk i32 %int, %int // expected tuple<i32, bool>
        %v0: i32 = extract %record, 0 // needs a tuple
        %v0: i32 = extract %pair, 2 // has no field 2
        %v0: i32 = extract %pair, 1 // expected bool, found i32
        %v0: u1 = cmp eq i32 %int, %int // expected bool, found u1
        %v0: bool = cmp ne bool %flag, %flag
        %v0: bool = cmp ult bool %flag, %flag // needs an unsigned integer or data pointer
        %v0: bool = icmp sge u32 %uint, %uint // needs a signed integer or data pointer
        %v0: bool = cmp slt ptr<u8> %bytes, %bytes
        %v0: bool = cmp eq f32 %real, %real // needs an integer, bool or data pointer
        %v0: bool = cmp eq fnptr<whale (i32) -> void> %code, %code // needs an integer, bool or data pointer
        %v0: bool = cmp flt i32 %int, %int // needs a float
        %v0: bool = fcmp ult u32 %uint, %uint // needs a float
        %v0: i32 = select u1 %bit, i32 %int, i32 %int // expected bool, found u1
        trap_if u1 %bit, reason=\"\" // expected bool, found u1
        %v0: i32 = const_decl \"k\" i32 %int => const i32 0 // not a constant
        %v0: i32 = const_decl \"k\" i32 %v0 => const i32 0 // does not dominate
        %v0: i32 = const_decl \"k\" i32 1 => const i32 0 // differs
        ",
    );
}

#[test]
fn casts() {
    check_instructions(
        "",
        "
        %v0: u1 = zext bool %flag to u1
        %v0: i1 = zext bool %flag to i1 // cannot convert
        %v0: i8 = sext bool %flag to i8 // cannot convert
        %v0: u64 = sext i32 %int to u64
        %v0: u32 = zext i32 %int to u32 // cannot convert
        %v0: i32 = trunc i32 %int to i32 // cannot convert
        %v0: bool = trunc i32 %int to bool // cannot convert
        %v0: f16 = fext f32 %real to f16 // cannot convert
        %v0: f64 = ftrunc f32 %real to f64 // cannot convert
        %v0: f32 = itof_s u32 %uint to f32 // cannot convert
        %v0: f32 = itof_u i32 %int to f32 // cannot convert
        %v0: u8 = ftoi_s f32 %real to u8 // cannot convert
        %v0: i8 = ftoi_u f32 %real to i8 // cannot convert
        %v0: u32 = bitcast f32 %real to u32
        %v0: f64 = bitcast f32 %real to f64 // cannot convert
        %v0: bool = bitcast u1 %bit to bool // cannot convert
        %v0: u64 = bitcast ptr<u8> %bytes to u64 // cannot convert
        %v0: ptr<fnptr<whale () -> void>> = bitcast ptr<u8> %bytes to ptr<fnptr<whale () -> void>>
        %v0: ptr<u8> = bitcast fnptr<whale (i32) -> void> %code to ptr<u8> // cannot convert
        %v0: u64 = ptrtoint fnptr<whale (i32) -> void> %code to u64 // cannot convert
        %v0: fnptr<whale () -> void> = inttoptr u64 %len to fnptr<whale () -> void> // cannot convert
        %v0: i32 = checked_int i32 %int to i32
        %v0: i32 = checked_int bool %flag to i32 // cannot convert
        ",
    );
}

#[test]
fn memory() {
    check_instructions(
        "",
        "
        %v0: ptr<u8> = alloca u8, align 0 // not a power of two
        %v0: ptr<struct{void}> = alloca struct{void}, align 1 // has no layout
        %v0: ptr<ptr<void>> = alloca ptr<void>, align 2147483648
        %v0: void = load void, ptr<void> %opaque, align 1 // has no layout
        %v0: u8 = load u8, ptr<u8> %bytes, align 3 // not a power of two
        uninit void, ptr<void> %opaque, align 1 // has no layout
        %v0: array<u8, 0> = load array<u8, 0>, ptr<array<u8, 0>> %empty, align 1
        %v0: array<u8, 0> = volatile_load array<u8, 0>, ptr<array<u8, 0>> %empty, align 1 // needs a scalar
        memcpy ptr<u8> %bytes, ptr<void> %opaque, u64 %len, align 1 // expected ptr<u8>
        memcpy ptr<u8> %bytes, ptr<u8> %bytes, u32 %uint, align 1 // expected u64
        memset ptr<u8> %bytes, i32 %int, u64 %len, align 1 // expected u8
        lifetime_end %code // needs a data pointer
        %v0: i128 = ptrdiff %bytes, %opaque // expected ptr<u8>
        %v0: i64 = ptrdiff %bytes, %bytes // expected i128
        %v0: ptr<i8> = global_addr @g0 // expected ptr<u8>
        %v0: ptr<void> = gep %opaque
        %v0: ptr<void> = gep %opaque, %int // has no layout
        %v0: ptr<u64> = gep %huge, %int, %int // has no layout
        %v0: ptr<u8> = gep %len // needs a data pointer
        %v0: ptr<u8> = gep %bytes, %flag // needs an integer
        %v0: ptr<u8> = gep %bytes, %int, %int // needs an array, struct or tuple
        %v0: ptr<u8> = gep %nested, %int, %int // must be a constant
        %v1: u8 = const u8 1 %v0: ptr<i32> = gep %nested, %bit, %v1, %len
        %v1: u8 = const u8 1 %v0: ptr<i32> = gep %nested, %bit, %v1 // expected ptr<array<i32, 2>>
        %v1: u8 = const u8 2 %v0: ptr<u8> = gep %nested, %int, %v1 // has no field 2
        %v1: i1 = const i1 -1 %v0: ptr<u8> = gep %nested, %int, %v1 // must be a constant
        %v0: ptr<array<u8, 0>> = gep %empty, %int // zero-sized
        %v1: u8 = const u8 0 %v0: ptr<u8> = gep %empty, %v1, %int
        ",
    );
}

#[test]
fn calls() {
    check_instructions(
        "",
        "
        %v0: i32 = call whale i32 @f1() // wrong argument count
        %v0: i32 = call whale i32 @f1(%int, %int) // wrong argument count
        %v0: i32 = call whale i32 @f1(%uint) // argument 0: expected i32, found u32
        %v0: u32 = call whale u32 @f1(%int) // expected i32, found u32
        call whale void @f1(%int) // needs a result
        %v0: i32 = call whale i32 indirect %code(%int) // cannot have a result
        call whale void indirect %bytes() // needs a function pointer
        %v0: fnptr<sysv64 (i32) -> i32> = function_addr @f1 // expected fnptr<whale (i32) -> i32>
        %v0: ptr<u8> = null_function // needs a function pointer
        %v0: ptr<fnptr<whale (void) -> void>> = inttoptr u64 %len to ptr<fnptr<whale (void) -> void>> // void parameter
        ",
    );
}

#[test]
fn c_instructions() {
    check_instructions(
        "",
        "
        %v0: ptr<u8> = alloca_bytes u64 %len, align 1 // needs the C extension
        %v0: array<u8, 0> = load_partial array<u8, 0>, ptr<array<u8, 0>> %empty, align 1 // needs the C extension
        settle u8, ptr<u8> %bytes, align 1 // needs the C extension
        %v0: bool = same_address ptr<u8> %bytes, %bytes // needs the C extension
        %v0: ptr<u8> = ptrcast ptr<u8> %bytes to ptr<u8> // needs the C extension
        %v0: ptr<u8> = regain u64 %len to ptr<u8> // needs the C extension
        va_start %bytes // needs the C extension
        %v0: u64 = address ptr<u8> %bytes to u64 // needs the C extension
        fence seq_cst // needs the C extension
        ",
    );
    check_instructions(
        "extension c",
        "
        %v0: ptr<u8> = alloca_bytes u32 %uint, align 1 // expected u64
        %v0: ptr<i8> = alloca_bytes u64 %len, align 1 // expected ptr<u8>
        %v0: ptr<bool> = alloca bool, align 1 %v1: bool = load_partial bool, ptr<bool> %v0, align 1 // other than bool
        %v0: ptr<u8> = offset %bytes, %len // expected i64
        %v0: u32 = address ptr<u8> %bytes to u32 // cannot convert
        %v0: u8 = atomic_load u8, ptr<u8> %bytes, align 1, release // cannot have the ordering `release`
        %v0: ptr<u32> = alloca u32, align 4 atomic_store u32 %uint, ptr<u32> %v0, align 2, relaxed // aligned to its size
        %v0: ptr<f32> = alloca f32, align 4 atomic_store f32 %real, ptr<f32> %v0, align 4, relaxed // up to 64 bits
        %v0: ptr<f32> = alloca f32, align 4 %v1: f32 = atomic_cas f32 %real, %real, ptr<f32> %v0, align 4, relaxed // 8 bits or more
        %v0: ptr<ptr<u8>> = alloca ptr<u8>, align 8 %v1: ptr<u8> = atomic_rmw add ptr<u8> %bytes, ptr<ptr<u8>> %v0, align 8, relaxed // an integer
        fence relaxed // cannot have the ordering
        settle array<u8, 0>, ptr<array<u8, 0>> %empty, align 1 // needs an integer
        %v0: bool = same_address u64 %len, %len // needs a data or function pointer
        %v0: u64 = ptrcast ptr<u8> %bytes to u64 // cannot convert
        %v0: ptr<u8> = regain u32 %uint to ptr<u8> // cannot convert
        va_start %bytes // outside a variadic function
        ",
    );
}

#[test]
fn a_partial_scalar_is_only_moved() {
    for rest in [
        "%v1: i32 = sext u8 %v0 to i32 %v2: f32 = bitcast i32 %v1 to f32 store u8 %v0, ptr<u8> %bytes, align 1",
        "%v1: u8 = not u8 %v0 // %v0 may have bytes without a value",
        "%v1: u1 = trunc u8 %v0 to u1 // %v0 may have",
        "volatile_store u8 %v0, ptr<u8> %bytes, align 1 // %v0 may have",
        "%v1: u32 = zext u8 %v0 to u32 %v2: u32 = select bool %flag, u32 %uint, u32 %v1 %v3: u32 = not u32 %v2 // %v2 may",
        "br label %b1 %b1 \"\": %v1: u8 = phi u8 [ %v0, %b0 ] switch u8 %v1, label %b2 [ ] // %v1 may\n %b2 \"\":",
    ] {
        check_body(
            "extension c",
            &format!("%v0: u8 = load_partial u8, ptr<u8> %bytes, align 1 {rest}\n ret void"),
        );
    }
}

#[test]
fn control_flow() {
    for body in [
        "// no terminator",
        "br label %b0 // leads to the entry block",
        "ret void\n %b1 \"\": br label %b0 // leads to the entry block",
        "ret i32 %int // expected void, found i32",
        "cbr u1 %bit, label %b1, label %b1 // expected bool\n %b1 \"\": ret void",
        "switch f32 %real, label %b1 [ ] // needs an integer or bool\n %b1 \"\": ret void",
        "switch i32 %int, label %b1 [ -1: %b1, 0: %b1, -1: %b1 ] // duplicate switch key -1\n %b1 \"\": ret void",
        "%v0: i32 = not i32 %v1 // does not dominate\n %v1: i32 = not i32 %int ret void",
        "%v0: i32 = not i32 %v1 // does not dominate\n ret void %b1 \"\": %v1: i32 = not i32 %int ret void",
        "ret void %b1 \"\": %v0: i32 = not i32 %v1 %v1: i32 = not i32 %v0 ret void",
        "ret void %b1 \"\": %v0: i32 = add i32 %int, %uint // expected i32\n ret void",
        "%v0: i32 = phi i32 [ %int, %b0 ] // other than the entry\n ret void",
    ] {
        check_body("", body);
    }
}

#[test]
fn phis() {
    for phi in [
        "%v0: i32 = phi i32 [ %int, %b0 ], [ %v1, %b1 ], [ %v1, %b2 ]",
        "%v0: i32 = phi i32 [ %v1, %b0 ], [ %v1, %b1 ], [ %v1, %b2 ] // does not dominate",
        "%v0: i32 = phi i32 [ %int, %b0 ], [ %v1, %b1 ] // no input for predecessor %b2",
        "%v0: i32 = phi i32 [ %int, %b0 ], [ %int, %b0 ] // two inputs for predecessor %b0",
        "%v0: i32 = phi i32 [ %int, %b3 ] // %b3, which is not a predecessor",
        "%v0: i32 = phi i32 [ %int, %b0 ], [ %v1, %b1 ], [ %uint, %b2 ] // expected i32, found u32",
        "%v0: i32 = phi i32 // at least one input",
        "%v2: i32 = not i32 %int %v0: i32 = phi i32 [ %int, %b0 ] // must precede",
    ] {
        let blocks = r#"switch bool %flag, label %b1 [ true: %b3, false: %b3 ]
            %b1 "": %v1: i32 = not i32 %int br label %b3
            %b2 "dead": br label %b3"#;
        check_body("", &format!("{blocks}\n %b3 \"\": {phi}\n ret void"));
    }
}

#[test]
fn functions() {
    const IMPORT: &str = r#"declare @f0 "f": whale (i8) -> i8, linkage external, link_name "f""#;
    const BODY: &str = r#"fn @f0 "f"(%v0 "": i8) -> i8, entry %b0 { %b0 "": ret i8 %v0 }"#;
    for item in [
        r#"declare @f1 "f": whale () -> void, linkage external, link_name "g" // duplicate name"#,
        r#"declare @f1 "g": whale () -> void, linkage external, link_name "f" // claimed twice"#,
        r#"declare @f1 "g": whale () -> void, linkage external // needs a link name"#,
        r#"declare @f1 "g": whale () -> void, linkage external, link_name "" // needs a link name"#,
        r#"declare @f1 "g": whale () -> void, linkage internal, link_name "g" // cannot have a link name"#,
        r#"declare @f1 "g": whale () -> void, linkage internal // needs a body"#,
        r#"declare @f1 "g": whale (void) -> void, linkage internal // void parameter"#,
        r#"declare @f1 "g": whale () -> tuple<void>, linkage internal // has no layout"#,
        r#"declare @f1 "g": whale (...) -> void, linkage internal // cannot be variadic"#,
        r#"declare @f1 "g": sysv64 (i8, ...) -> void, linkage internal // needs the C extension"#,
        r#"declare @f1 "g": sysv64 () -> struct{}, linkage internal // needs the C extension"#,
        r#"declare @f1 "g": whale (ptr<f80>) -> void, linkage internal // needs the C extension"#,
        r#"declare @f1 "g": whale (packed<1>{u8}) -> void, linkage internal // needs the C extension"#,
        r#"fn @f0 "f"() -> i8, entry %b0 { %b0 "": trap reason="" } // has 0 parameters"#,
        r#"fn @f0 "f"(%v0 "": u8) -> i8, entry %b0 { %b0 "": trap reason="" } // expected i8, found u8"#,
        r#"fn @f0 "f"(%v0 "": i8) -> i8, entry %b0 { %b0 "": ret void } // expected i8, found void"#,
        &format!("{BODY}\n{BODY} // already has a body"),
    ] {
        check(&format!("{IMPORT}\n{item}"));
    }
}

#[test]
fn data() {
    const PRIVATE: &str = "align 8, access readwrite, linkage internal";
    let storage = |prefix, rest: &str| check(&format!(r#"{prefix} storage @g0 "s": {rest}"#));
    storage("", &format!("void = uninitialized, {PRIVATE} // has no layout"));
    storage("", &format!("struct{{}} = uninitialized, {PRIVATE} // needs the C extension"));
    storage("", &format!("u8 = image [ ], {PRIVATE} // needs the C extension"));
    storage("", &format!("u8 = imported, {PRIVATE} // needs the C extension"));
    storage("", "u8 = uninitialized, align 6, access readwrite, linkage internal // power of two");
    storage("", "u8 = uninitialized, align 1, access readonly, linkage internal // needs a value");
    storage("extension c", &format!("packed<3>{{u8}} = uninitialized, {PRIVATE} // power of two"));
    storage("extension c", &format!("packed<1>{{ptr<u8>}} = uninitialized, {PRIVATE} // may be packed"));
    storage("extension c", &format!("u8 = imported, {PRIVATE} // must be external"));
    for (pieces, verdict) in [
        (r#"0: bytes "01", 1: bytes "02", 8: address @g0 + 24"#, ""),
        (r#"0: bytes "0102", 1: bytes "03""#, "// overlaps"),
        (r#"23: bytes "0102""#, "// ends outside"),
        ("18446744073709551608: address @g0 + 0", "// ends outside"),
        ("4: address @g0 + 0", "// not aligned"),
        ("0: address @g0 + 25", ""),
    ] {
        storage("extension c", &format!("array<u8, 24> = image [ {pieces} ], {PRIVATE} {verdict}"));
    }

    let global =
        |id, name, tree| format!(r#"global {id} "{name}": u8 = const u8 0, align 1, init_expr u8 {tree}"#);
    check(&format!("{} // cycle\n{}", global("@g0", "a", "@g1"), global("@g1", "b", "@g0")));
    check(&format!(
        "{}\n storage @g1 \"a\": u8 = uninitialized, {PRIVATE} // duplicate name",
        global("@g0", "a", "0")
    ));
    check(
        r#"storage @g0 "same": u8 = uninitialized, align 1, access readwrite, linkage external, link_name "x"
        declare @f0 "same": whale () -> void, linkage external, link_name "x" // claimed twice"#,
    );
}

#[test]
fn linking() {
    let item = "storage @g0 \"g\": i32 = image [ ], align 4, access readwrite, linkage";
    let import = "declare @f0 \"f\": sysv64 () -> void, linkage external, link_name \"f\"";
    for case in [
        format!("{item} internal, section \"a b\" // a section's name"),
        format!("{item} internal, constructor 1 // no constructor"),
        format!("{item} external, link_name \"g\" common, section \"s\" // common storage"),
        format!("{item} external, link_name \"g\", alias \"g\" // claimed twice"),
        format!("{item} internal, alias \"f\" // claimed twice\n{import}"),
        format!("{item} internal, alias \"a\" common // cannot be common"),
        format!("{import} common // cannot be common"),
        format!("{import}, kept // an import has only"),
        format!("{import} weak hidden"),
    ] {
        check(&format!("extension c\n{case}"));
    }
    check(&format!("{import} weak // needs the C extension"));
}
