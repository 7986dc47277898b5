//! Values at the border with C, in both directions, in objects and in the JIT.

use std::fmt::Write;

use cases::{LEVELS, Workshop, wir};
use whale::{Aot, Jit};

use crate::{compile, signatures};

/// A type; the type that C passes it as, with garbage where the psABI allows some; and two spellings of a value.
const TYPES: &[(&str, &str, &str, &str)] = &[
    ("bool", "unsigned long", "0xa5a5a5a5a5a5a500", "false"),
    ("bool", "unsigned long", "0xa5a5a5a5a5a5a501", "true"),
    ("i8", "unsigned long", "0x5a5a5a5a5a5a5a80", "-128"),
    ("u8", "unsigned long", "0xa5a5a5a5a5a5a57f", "127"),
    ("i16", "unsigned long", "0x5a5a5a5a5a5afffe", "-2"),
    ("u16", "unsigned long", "0xa5a5a5a5a5a50003", "3"),
    ("i32", "unsigned long", "0x5a5a5a5afffffffd", "-3"),
    ("u32", "unsigned long", "0xa5a5a5a500000004", "4"),
    ("i64", "long", "-5", "-5"),
    ("i128", "__int128", "-((__int128)1 << 100)", "-1267650600228229401496703205376"),
    ("u128", "unsigned __int128", "((unsigned __int128)1 << 64 | 2)", "18446744073709551618"),
    ("f16", "_Float16", "1.5", "0x3e00"),
    ("f32", "float", "-2.5", "0xc0200000"),
    ("f64", "double", "0.1", "0x3fb999999999999a"),
];

/// For each type and each number of parameters before it: Whale checks an argument from C and a result from C,
/// and C checks both from Whale. Five integers leave half the room that a 128-bit one needs.
fn both_sides() -> (String, String) {
    let (mut items, mut c, mut checks) =
        (String::new(), String::from("#include <assert.h>\n"), String::new());
    let shapes = TYPES.iter().flat_map(|ty| [(ty, 0, 0), (ty, 5, 7), (ty, 7, 9)]);
    for (n, (&(ty, c_type, c_value, literal), integers, floats)) in shapes.enumerate() {
        let fillers = || {
            std::iter::repeat_n(("i64", "long"), integers)
                .chain(std::iter::repeat_n(("f64", "double"), floats))
        };
        let count = integers + floats;
        let params: Vec<_> = fillers().map(|it| it.0).chain([ty, "i64"]).collect();
        let named: Vec<_> = params.iter().enumerate().map(|(at, ty)| format!("%v{at} \"p\": {ty}")).collect();
        let passed: Vec<_> = (0..params.len()).map(|at| format!("%v{at}")).collect();
        let (signature, ours, theirs) = (format!("sysv64 ({}) -> {ty}", params.join(", ")), 2 * n, 2 * n + 1);
        // Widening shows garbage that a comparison at the type's own width would not see.
        let (widen, wide) = match ty {
            "bool" | "u8" | "u16" | "u32" => ("zext", "u128"),
            "i8" | "i16" | "i32" | "i64" => ("sext", "i128"),
            "f16" | "f32" => ("fext", "f64"),
            _ => ("mov", ty),
        };
        let wider = |to: u32, from: usize| match widen {
            "mov" => format!("%v{to}: {wide} = mov {ty} %v{from}"),
            _ => format!("%v{to}: {wide} = {widen} {ty} %v{from} to {wide}"),
        };
        let differs = if wide == "f64" { "fne" } else { "ne" };
        write!(
            items,
            r#"declare @f{ours} "ours{n}": {signature}, linkage external, link_name "ours{n}"
            declare @f{theirs} "theirs{n}": {signature}, linkage external, link_name "theirs{n}"
            fn @f{ours} "ours{n}"({}) -> {ty}, entry %b0 {{ %b0 "entry":
              %v100: {ty} = const {ty} {literal} %v101: {ty} = call sysv64 {ty} @f{theirs}({}) {} {} {}
              %v105: bool = cmp {differs} {wide} %v102, %v103 trap_if bool %v105, reason="argument {ty}"
              %v106: bool = cmp {differs} {wide} %v102, %v104 trap_if bool %v106, reason="result {ty}"
              ret {ty} %v101 }}"#,
            named.join(", "),
            passed.join(", "),
            wider(102, 100),
            wider(103, count),
            wider(104, 101),
        )
        .unwrap();

        // What C receives, it may read as 32 bits: clang relies on that.
        let seen = match ty {
            "bool" | "u8" | "u16" | "u32" => {
                format!("(unsigned)x == {}", literal.replace("false", "0").replace("true", "1"))
            }
            "i8" | "i16" | "i32" => format!("(int)x == {literal}"),
            _ => format!("x == {c_value}"),
        };
        let c_params: String = fillers().enumerate().map(|(at, it)| format!("{} p{at}, ", it.1)).collect();
        let in_order: String = (0..count).map(|at| format!(" && p{at} == {at}")).collect();
        let arguments: String = (0..count).map(|at| format!("{at}, ")).collect();
        let head = |name| format!("{c_type} {name}{n}({c_params}{c_type} x, long last)");
        writeln!(c, "{} {{ assert({seen}{in_order} && last == 99); return {c_value}; }}", head("theirs"))
            .unwrap();
        writeln!(c, "{};", head("ours")).unwrap();
        writeln!(checks, "{{ {c_type} x = ours{n}({arguments}{c_value}, 99); assert({seen}); }}").unwrap();
    }
    (items, format!("{c}#ifndef LIBRARY\nint main(void) {{ {checks} return 0; }}\n#endif\n"))
}

#[test]
fn objects_agree_with_c_on_scalars() {
    let (shop, (items, c)) = (Workshop::default(), both_sides());
    shop.write("peer.c", c);
    shop.cc("-O1 -c peer.c");
    for optimize in LEVELS {
        shop.write("ours.o", Aot::new().optimize(optimize).compile(wir(&items)).unwrap());
        shop.cc("peer.o ours.o -o both");
        shop.shell("./both").success();
    }
}

#[test]
fn the_jit_agrees_with_c_on_scalars() {
    let (shop, (items, c)) = (Workshop::default(), both_sides());
    shop.write("peer.c", c);
    shop.cc("-DLIBRARY -O1 -shared -fPIC peer.c -o peer.so");
    for optimize in LEVELS {
        // SAFETY: the library defines what the module declares.
        let program = unsafe { Jit::new().optimize(optimize).library(shop.path("peer.so")) }
            .unwrap()
            .compile(wir(&items))
            .unwrap();
        for (n, function) in program.functions().enumerate() {
            let (params, literal) = (&function.signature.params, TYPES[n / 3].3);
            let fillers = (0..params.len() - 2).map(|at| at.to_string());
            let texts = fillers.chain([literal.into(), "99".into()]);
            let values: Vec<_> =
                params.iter().zip(texts).map(|(ty, text)| whale::Value::parse(ty, &text).unwrap()).collect();
            assert_eq!(program.call(&function.name, &values).unwrap(), values[params.len() - 2]);
        }
    }
}

/// `WHALE_ABI_SEEDS=200` tries more than the usual few.
#[test]
fn generated_signatures_agree_with_c_both_ways() {
    let seeds = std::env::var("WHALE_ABI_SEEDS").map_or(2, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let (shop, aot) = (Workshop::default(), Aot::new().optimize(seed % 2 == 1));
        for (name, source) in ["callees", "callers"].into_iter().zip(signatures::units(seed, 40)) {
            compile(&shop, &format!("our_{name}.o"), &aot, &source);
            shop.write(&format!("{name}.c"), source);
            shop.cc(&format!("-w -Wno-psabi -Wno-packed-bitfield-compat -c {name}.c"));
        }
        for objects in ["our_callers.o callees.o", "callers.o our_callees.o", "our_callers.o our_callees.o"] {
            shop.cc(&format!("{objects} -o both"));
            let done = shop.shell("./both");
            assert!(
                done.status == 0,
                "seed {seed}, {objects}: {done:?}\n{}",
                shop.shell("cat callees.c").out
            );
        }
    }
}
