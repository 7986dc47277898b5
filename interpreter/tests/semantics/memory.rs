//! Tracked memory.

use interpreter::Limits;

use crate::{first, function, instance, show};

const ITEMS: &str = r#"
    declare @f1 "malloc": sysv64 (u64) -> ptr<u8>, linkage external, link_name "malloc"
    declare @f2 "free": sysv64 (ptr<u8>) -> void, linkage external, link_name "free"
    declare @f3 "realloc": sysv64 (ptr<u8>, u64) -> ptr<u8>, linkage external, link_name "realloc"
    declare @f4 "calloc": sysv64 (u64, u64) -> ptr<u8>, linkage external, link_name "calloc"
    declare @f5 "memmove": sysv64 (ptr<u8>, ptr<u8>, u64) -> ptr<u8>, linkage external, link_name "memmove"
    storage @g0 "fixed": u8 = value u8 3, align 1, access readonly, linkage internal"#;

/// Gives each line of a test the numbers 0 to 32 as `%v100` and up, `%v1` = a `u8` 7, `%v2` = a `u8` slot that
/// holds it, `%v3` = 32 uninitialised bytes, and `%v4` = null.
fn run(header: &str, items: &str, body: &str) -> String {
    let numbers: String = (0..=32).map(|n| format!("%v{}: u64 = const u64 {n}\n", 100 + n)).collect();
    let body = format!(
        "{numbers} %v1: u8 = const u8 7 %v2: ptr<u8> = alloca u8, align 1 store u8 %v1, ptr<u8> %v2, align 1
        %v0: ptr<array<u8, 32>> = alloca array<u8, 32>, align 1 %v3: ptr<u8> = gep %v0, %v100, %v100
        %v4: ptr<u8> = inttoptr u64 %v100 to ptr<u8>
        {body}
        %v99: u8 = load u8, ptr<u8> %v9, align 1 ret u8 %v99"
    );
    let text = format!("{header}\n{}{ITEMS}\n{items}", function(0, &[], "u8", &body));
    show(instance(&text, Limits::default()).call(first(), []))
}

/// The body defines `%v9`, through which a byte is loaded.
#[track_caller]
fn check(body: &str, expected: &str) {
    assert_eq!(run("", "", body), expected);
}

#[track_caller]
fn check_c(body: &str, expected: &str) {
    assert_eq!(run("extension c", "", body), expected);
}

#[test]
fn access_checks() {
    check("%v9: ptr<u8> = gep %v2", "7");
    check("%v9: ptr<u8> = gep %v4", "NullPointer");
    check("%v5: u64 = ptrtoint ptr<u8> %v2 to u64 %v9: ptr<u8> = inttoptr u64 %v5 to ptr<u8>", "RawPointer");
    check("%v9: ptr<u8> = gep %v2 lifetime_end %v2", "Ended");
    check("%v9: ptr<u8> = gep %v2, %v101", "OutOfBounds");
    check("%v9: ptr<u8> = gep %v3, %v105", "Uninitialized(5)");
    check("%v9: ptr<u8> = gep %v2 uninit u8, ptr<u8> %v2, align 1", "Uninitialized(0)");
    check("%v9: ptr<u8> = global_addr @g0 store u8 %v1, ptr<u8> %v9, align 1", "ReadOnly");
    check(
        "%v9: ptr<u8> = gep %v2 %v5: ptr<bool> = bitcast ptr<u8> %v2 to ptr<bool>
        %v6: bool = load bool, ptr<bool> %v5, align 1",
        "InvalidBool(7)",
    );
    let misaligned = run("", "", "%v9: ptr<u8> = gep %v3, %v101 store u8 %v1, ptr<u8> %v9, align 2");
    assert!(misaligned.starts_with("Misaligned"), "{misaligned}");
}

#[test]
fn only_the_last_step_of_a_gep_must_be_in_bounds() {
    let there_and_back = |far: i128| {
        format!(
            "%v5: ptr<array<u8, 1>> = bitcast ptr<u8> %v2 to ptr<array<u8, 1>>
            %v6: i128 = const i128 {far} %v7: i128 = neg i128 %v6 %v9: ptr<u8> = gep %v5, %v6, %v7"
        )
    };
    check(&there_and_back(-(1 << 47)), "7");
    check(&there_and_back(-(1 << 47) - 1), "AddressOverflow");
    check(&there_and_back((1 << 64) - (1 << 47) - 1), "7");
    check(&there_and_back((1 << 64) - (1 << 47)), "AddressOverflow");
}

#[test]
fn comparisons_and_lifetimes() {
    let check = |line: &str, expected| check(&format!("%v9: ptr<u8> = gep %v2 {line}"), expected);
    check("%v5: bool = cmp eq ptr<u8> %v4, %v3", "7");
    check("%v5: bool = cmp ult ptr<u8> %v2, %v3", "DifferentAllocations");
    check("%v5: i128 = ptrdiff %v3, %v4", "NullPointer");
    check("lifetime_end %v3 %v5: i128 = ptrdiff %v3, %v4", "Ended");
    check("%v5: ptr<u8> = gep %v3, %v101 lifetime_end %v5", "BadLifetimeEnd");
    check("memcpy ptr<u8> %v3, ptr<u8> %v3, u64 %v101, align 1", "Overlap");
    check("memcpy ptr<u8> %v4, ptr<u8> %v4, u64 %v100, align 1", "7");
    let escapes = function(6, &[], "ptr<u8>", "%v0: ptr<u8> = alloca u8, align 1 ret ptr<u8> %v0");
    assert_eq!(run("", &escapes, "%v9: ptr<u8> = call whale ptr<u8> @f6()"), "Ended");
}

#[test]
fn authority_survives_copies_in_pieces_and_nothing_else() {
    let through_memory = |change: &str| {
        format!(
            "%v5: ptr<ptr<u8>> = bitcast ptr<u8> %v3 to ptr<ptr<u8>> store ptr<u8> %v2, ptr<ptr<u8>> %v5, align 8
            %v6: ptr<u8> = gep %v3, %v109 memcpy ptr<u8> %v6, ptr<u8> %v3, u64 %v103, align 1
            %v7: ptr<u8> = gep %v6, %v103 %v8: ptr<u8> = gep %v3, %v103
            memcpy ptr<u8> %v7, ptr<u8> %v8, u64 %v105, align 1
            {change}
            %v10: ptr<ptr<u8>> = bitcast ptr<u8> %v6 to ptr<ptr<u8>>
            %v9: ptr<u8> = load ptr<u8>, ptr<ptr<u8>> %v10, align 1"
        )
    };
    let rewrite = "%v11: u8 = load u8, ptr<u8> %v7, align 1 store u8 %v11, ptr<u8> %v7, align 1";
    check(&through_memory(""), "7");
    check(&through_memory(rewrite), "RawPointer");
    check_c(&through_memory(rewrite), "7");
}

#[test]
fn aggregates_skip_padding() {
    let copy = |written: u32, load: &str, read: u32| {
        let ty = "struct{u8, u16}";
        format!(
            "memset ptr<u8> %v3, u8 %v1, u64 %v101, align 1
            %v5: ptr<u8> = gep %v3, %v102 memset ptr<u8> %v5, u8 %v1, u64 %v10{written}, align 1
            %v6: ptr<{ty}> = bitcast ptr<u8> %v3 to ptr<{ty}> %v7: {ty} = {load} {ty}, ptr<{ty}> %v6, align 2
            %v8: ptr<{ty}> = gep %v6, %v101 store {ty} %v7, ptr<{ty}> %v8, align 2
            %v9: ptr<u8> = gep %v3, %v10{read}"
        )
    };
    check(&copy(2, "load", 7), "7");
    check(&copy(2, "load", 5), "Uninitialized(5)");
    check(&copy(1, "load", 4), "Uninitialized(3)");
    check_c(&copy(1, "load_partial", 6), "7");
    check_c(&copy(1, "load_partial", 7), "Uninitialized(7)");
}

#[test]
fn offset_strays_and_the_access_is_checked() {
    let moved = |base: &str, away: i64, back: i64| {
        format!(
            "%v5: i64 = const i64 {away} %v6: i64 = const i64 {back}
            %v7: ptr<u8> = offset {base}, %v5 %v9: ptr<u8> = offset %v7, %v6"
        )
    };
    check_c(&moved("%v2", -70000, 70000), "7");
    check_c(&moved("%v2", i64::MIN, i64::MIN), "7");
    check_c(&moved("%v2", 5, -6), "OutOfBounds");
    check_c(&moved("%v2", 5, -3), "OutOfBounds");
    check_c(&format!("lifetime_end %v2 {}", moved("%v2", 1, 1)), "Ended");
    check_c(&moved("%v4", 65535, 0), "NullPointer");
    check_c(&moved("%v4", 65535, 1), "RawPointer");
}

#[test]
fn partial_scalars_carry_the_state_of_each_byte() {
    // Widens two bytes of which one is set, stores them at offset 8, and reads one byte of that.
    let widened = |set: u32, cast: &str, read: u32| {
        format!(
            "%v5: ptr<u8> = gep %v3, %v10{set} store u8 %v1, ptr<u8> %v5, align 1
            %v6: ptr<u16> = ptrcast ptr<u8> %v3 to ptr<u16> %v7: u16 = load_partial u16, ptr<u16> %v6, align 1
            %v8: u32 = {cast} u16 %v7 to u32 %v10: ptr<u8> = gep %v3, %v108
            %v11: ptr<u32> = ptrcast ptr<u8> %v10 to ptr<u32> store u32 %v8, ptr<u32> %v11, align 1
            %v9: ptr<u8> = gep %v10, %v10{read}"
        )
    };
    check_c(&widened(0, "zext", 0), "7");
    check_c(&widened(0, "zext", 1), "Uninitialized(9)");
    check_c(&widened(0, "zext", 3), "0");
    check_c(&widened(0, "sext", 3), "Uninitialized(11)");
    check_c(&widened(1, "sext", 3), "0");
    check_c(&widened(1, "sext", 0), "Uninitialized(8)");
}

#[test]
fn a_byte_that_loses_its_value_holds_zero() {
    let lost = "uninit u8, ptr<u8> %v2, align 1 %v9: ptr<u8> = gep %v2";
    check_c(&format!("{lost} settle u8, ptr<u8> %v2, align 1"), "0");
    let lenient = function(6, &["ptr<u8>"], "u8", "%v1: u8 = load u8, ptr<u8> %v0, align 1 ret u8 %v1")
        .replace("entry %b0", "entry %b0, zero_unset");
    let read = format!("{lost} %v5: u8 = call whale u8 @f6(%v2)");
    assert_eq!(run("extension c", &lenient, &read), "Uninitialized(0)");
    assert_eq!(run("extension c", &lenient, &format!("{read} store u8 %v5, ptr<u8> %v2, align 1")), "0");
}

#[test]
fn heap() {
    let block = "%v5: ptr<u8> = call sysv64 ptr<u8> @f1(%v104) store u8 %v1, ptr<u8> %v5, align 16";
    let check_block = |rest: &str, expected| check(&format!("{block} {rest}"), expected);
    check_block("%v9: ptr<u8> = call sysv64 ptr<u8> @f3(%v5, %v132)", "7");
    check_block("%v9: ptr<u8> = call sysv64 ptr<u8> @f3(%v5, %v100)", "NullPointer");
    check_block("%v9: ptr<u8> = gep %v5 %v6: ptr<u8> = call sysv64 ptr<u8> @f3(%v5, %v104)", "Ended");
    check_block("%v9: ptr<u8> = gep %v5, %v101 call sysv64 void @f2(%v9)", "NotHeapBlock");
    check_block("%v9: ptr<u8> = gep %v2 call sysv64 void @f2(%v5) call sysv64 void @f2(%v5)", "Ended");
    check_block("%v6: ptr<u8> = gep %v5, %v101 %v9: ptr<u8> = call sysv64 ptr<u8> @f5(%v6, %v5, %v103)", "7");
    check("%v9: ptr<u8> = gep %v2 call sysv64 void @f2(%v4) call sysv64 void @f2(%v2)", "NotHeapBlock");
    check("%v9: ptr<u8> = call sysv64 ptr<u8> @f1(%v100)", "OutOfBounds");
    let calloc = |count: u64| {
        format!("%v5: u64 = const u64 {count} %v9: ptr<u8> = call sysv64 ptr<u8> @f4(%v5, %v104)")
    };
    check(&calloc(1 << 26), "0");
    check(&calloc(1 << 62), "NullPointer");
    let huge = "array<u8, 70368744177664>";
    check(&format!("%v9: ptr<u8> = gep %v2 %v5: ptr<{huge}> = alloca {huge}, align 1"), "OutOfMemory");
}

#[test]
fn function_pointers() {
    let through_cell = |ty: &str, define: &str| {
        let callee = "fnptr<sysv64 (u64) -> ptr<u8>>";
        format!(
            "%v5: {ty} = {define} %v6: ptr<{ty}> = bitcast ptr<u8> %v3 to ptr<{ty}> store {ty} %v5, ptr<{ty}> %v6, align 8
            %v7: ptr<{callee}> = bitcast ptr<u8> %v3 to ptr<{callee}> %v8: {callee} = load {callee}, ptr<{callee}> %v7, align 8
            %v9: ptr<u8> = call sysv64 ptr<u8> indirect %v8(%v101)"
        )
    };
    check(&through_cell("fnptr<sysv64 (u64) -> ptr<u8>>", "function_addr @f1"), "Uninitialized(0)");
    check(&through_cell("fnptr<sysv64 (ptr<u8>) -> void>", "function_addr @f2"), "SignatureMismatch");
    check(&through_cell("u64", "const u64 0"), "NullFunction");
    check(&through_cell("u64", "const u64 1"), "NotCallable");
    check(&through_cell("ptr<u8>", "gep %v2"), "NotCallable");
}

#[test]
fn c_extension() {
    check_c("%v5: u64 = ptrtoint ptr<u8> %v2 to u64 %v9: ptr<u8> = regain u64 %v5 to ptr<u8>", "7");
    check_c(
        "%v5: u64 = ptrtoint ptr<u8> %v2 to u64 lifetime_end %v2 %v9: ptr<u8> = regain u64 %v5 to ptr<u8>",
        "RawPointer",
    );
    check_c("%v9: ptr<u8> = gep %v2 settle u8, ptr<u8> %v9, align 1", "7");
    check_c("%v9: ptr<u8> = alloca_bytes u64 %v101, align 1 settle u8, ptr<u8> %v9, align 1", "0");

    let variadic = r#"declare @f6 "pick": sysv64 (u64, ...) -> u8, linkage internal
        fn @f6 "pick"(%v0 "offset": u64) -> u8, entry %b0 { %b0 "entry":
            %v1: ptr<array<ptr<u8>, 3>> = alloca array<ptr<u8>, 3>, align 8 va_start %v1
            %v2: u64 = const u64 0 %v3: u64 = const u64 1 %v4: ptr<ptr<u8>> = gep %v1, %v2, %v3
            %v5: ptr<u8> = load ptr<u8>, ptr<ptr<u8>> %v4, align 8 %v6: ptr<u8> = gep %v5, %v0
            %v7: u8 = load u8, ptr<u8> %v6, align 1 ret u8 %v7
        }"#;
    for (offset, expected) in [(0, "7"), (8, "Uninitialized(8)"), (16, "9"), (32, "OutOfBounds")] {
        let body = format!(
            "%v5: u128 = const u128 9 %v6: u8 = call sysv64 u8 @f6(%v{}, %v1, %v5)
            %v9: ptr<u8> = gep %v2 store u8 %v6, ptr<u8> %v9, align 1",
            100 + offset
        );
        assert_eq!(run("extension c", variadic, &body), expected);
    }
}
