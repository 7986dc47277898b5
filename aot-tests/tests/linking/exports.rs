//! What an object exports, and the header that declares it.

use cases::{Workshop, wir};
use whale::{Aot, Module};

fn function(number: u32, name: &str, linkage: &str) -> String {
    let convention = if linkage == "internal" { "whale" } else { "sysv64" };
    format!(
        r#"declare @f{number} {name:?}: {convention} () -> u8, linkage {linkage}
        fn @f{number} {name:?}() -> u8, entry %b0 {{ %b0 "entry": %v0: u8 = const u8 {number} ret u8 %v0 }}"#
    )
}

fn exported(aot: Aot, module: &Module) -> Vec<String> {
    let shop = Workshop::default();
    shop.write("it.o", aot.compile(module).unwrap());
    let symbols = shop.shell("nm --extern-only --defined-only --format=posix it.o").success();
    let strong = symbols.lines().filter_map(|line| line.split_once(" T ")).map(|(name, _)| name);
    strong.filter(|name| !name.contains("whale")).map(String::from).collect()
}

#[test]
fn the_entry_is_exported_unless_something_else_is_meant() {
    let lone = wir(&function(0, "answer", "internal"));
    assert_eq!(exported(Aot::new(), &lone), ["answer"]);
    assert_eq!(exported(Aot::new().export_as("answer", "other"), &lone), ["other"]);
    assert_eq!(exported(Aot::new().executable(true), &lone), ["main"]);

    let with_main = wir(&(function(0, "main", "internal") + &function(1, "helper", "internal")));
    assert_eq!(exported(Aot::new(), &with_main), ["main"]);
    assert_eq!(exported(Aot::new().export("helper"), &with_main), ["helper"]);

    let marked =
        wir(&(function(0, "main", "internal") + &function(1, "f", "external, link_name \"linked\"")));
    assert_eq!(exported(Aot::new(), &marked), ["linked"]);
    assert!(
        exported(Aot::new(), &whale::from_c("static int hidden(void) { return 1; }").unwrap()).is_empty()
    );

    let unclear = wir(&(function(0, "f", "internal") + &function(1, "g", "internal")));
    assert!(Aot::new().compile(&unclear).unwrap_err().to_string().contains("\"f\", \"g\""));
}

#[test]
fn a_trap_is_reported_past_exports_with_the_c_librarys_names() {
    let items = (1..)
        .zip(["write", "fflush", "fopen"])
        .map(|(number, name)| function(number, name, &format!("external, link_name {name:?}")));
    let main = r#"declare @f0 "main": sysv64 () -> i32, linkage external, link_name "main"
        fn @f0 "main"() -> i32, entry %b0 { %b0 "entry": trap reason="seen" }"#;
    let shop = Workshop::default();
    shop.write("it.o", Aot::new().compile(wir(&(items.collect::<String>() + main))).unwrap());
    for way in ["", "-static"] {
        shop.cc(&format!("{way} it.o -o it"));
        let run = shop.shell("./it");
        assert_eq!(
            (run.status, run.err.lines().next()),
            (134, Some(r#"trap at @f0 %b0 instruction 0: "seen""#))
        );
    }
}

#[test]
fn frem_does_not_call_an_export_named_fmod() {
    let items = [(0, "fmod", "f64"), (1, "fmodf", "f32")].map(|(number, name, ty)| {
        format!(
            r#"declare @f{number} "{name}": sysv64 ({ty}, {ty}) -> {ty}, linkage external, link_name "{name}"
            fn @f{number} "{name}"(%v0 "a": {ty}, %v1 "b": {ty}) -> {ty}, entry %b0 {{
            %b0 "entry": %v2: {ty} = frem {ty} %v0, %v1 ret {ty} %v2 }}"#
        )
    });
    let shop = Workshop::default();
    shop.write("it.o", Aot::new().compile(wir(&items.concat())).unwrap());
    shop.write("use.c", "#include <math.h>\nint main(void) { return 10 * fmod(7, 4) + fmodf(9, 7); }");
    for way in ["", "-static"] {
        shop.cc(&format!("{way} -fno-builtin use.c it.o -lm -o use"));
        assert_eq!(shop.shell("./use").status, 32);
    }
}

#[test]
fn a_header_declares_each_kind_of_export() {
    let module = wir(r#"
        storage @g0 "limit": u16 = value u16 9, align 2, access readonly, linkage external, link_name "limit"
        declare @f0 "f": sysv64 (ptr<array<f32, 2>>, ptr<struct{u8, array<i128, 2>}>, fnptr<sysv64 (bool) -> void>, ptr<void>) -> f16,
            linkage external, link_name "mixed"
        fn @f0 "f"(%v0 "rows": ptr<array<f32, 2>>, %v1 "int": ptr<struct{u8, array<i128, 2>}>,
            %v2 "rows": fnptr<sysv64 (bool) -> void>, %v3 "a b": ptr<void>) -> f16, entry %b0 {
        %b0 "entry": %v4: f16 = const f16 0x4000 ret f16 %v4 }"#);
    let (shop, header) = (Workshop::default(), Aot::new().header(&module, "my-lib").unwrap());
    assert!(
        header.contains("_Float16 mixed(float (*rows)[2], struct my_lib_s0 *, void (*)(bool), void *);"),
        "{header}"
    );
    shop.write("it.h", header);
    shop.write("it.o", Aot::new().compile(&module).unwrap());
    shop.write(
        "use.c",
        "#include \"it.h\"\n#include \"it.h\"\nint main(void) { return (int)mixed(0, 0, 0, 0) + limit; }",
    );
    shop.cc("-Wall -Wextra -pedantic use.c it.o -o use");
    assert_eq!(shop.shell("./use").status, 11);
}

#[test]
fn strange_names_stay_text_in_a_header() {
    let names = ["while", "dotted.name", "größe", "*/ #error \"\n\\", "9lives"];
    let items = (1..)
        .zip(names)
        .map(|(number, name)| function(number, name, &format!("external, link_name {name:?}")));
    let (shop, module) = (Workshop::default(), wir(&items.collect::<String>()));
    shop.write("it.h", Aot::new().header(&module, "*/").unwrap());
    shop.write("it.o", Aot::new().compile(&module).unwrap());
    shop.write("use.c", "#include \"it.h\"\nint main(void) { return ___while_1() + 4 * ___dotted_name_2() + 16 * ___gr__e_3(); }");
    shop.cc("-Wall use.c it.o -o use");
    assert_eq!(shop.shell("./use").status, 57);
}
