//! `whale cc` in the place of a C compiler.

use crate::Shell;

const MAKEFILE: &str = "\
CFLAGS = -std=c11 -O2 -g -Wall -Wextra -fPIC -pipe -march=native -MMD -MP -I. -DFIRST=40
app: main.o libitems.a
\t$(CC) $(LDFLAGS) -pthread main.o -L. -litems -lm -Wl,-O1 -o $@
libitems.a: items.o
\t$(AR) rc $@ $^
-include main.d items.d
";

fn project() -> Shell {
    let main = "#include <stdio.h>\n#include <items.h>\n\
                int main(int argc, char **argv) { int own[] = {FIRST, 2}; printf(\"%d\\n\", sum(own, argc + 1)); }";
    let items = "#include \"items.h\"\nint sum(int *items, int n) {\n  return n ? items[n - 1] + sum(items, n - 1) : 0;\n}";
    Shell::with(&[
        ("Makefile", MAKEFILE),
        ("main.c", main),
        ("items.c", items),
        ("items.h", "int sum(int *, int);"),
    ])
}

#[test]
fn make_builds_a_project_that_stays_checked() {
    let shell = project();
    assert_eq!(shell.out("make -s CC='whale cc' && ./app"), "42\n");
    assert!(shell.fails("./app too-far", 134, "outside its allocation").contains("items.c:3:"));
    assert!(shell.out("cat main.d").starts_with("main.o: main.c items.h"));
    assert_eq!(shell.run("make -q").status, 0);
    assert_eq!(shell.run("make -q -W items.h").status, 1);
}

#[test]
fn it_links_in_every_way() {
    let shell = project();
    shell.0.write("extra.s", ".section .note.GNU-stack,\"\",@progbits\n");
    for build in [
        "whale cc main.c items.c extra.s -I . -D FIRST=40 && mv main app",
        "whale cc -c extra.s && whale cc -static -O0 -oapp main.c -I. -DFIRST=40 extra.o -x c - < items.c",
        "whale cc -S -g main.c items.c -I. -DFIRST=40 && cc main.s items.s -o app",
        "whale cc -shared items.c -o libitems.so && whale cc main.c -I. -DFIRST=40 libitems.so -Wl,-rpath,. -o app",
    ] {
        assert_eq!(shell.out(&format!("rm -f app; {build} && ./app")), "42\n", "{build}");
    }
    shell.fails("whale cc -c main.c items.c -o both.o", 2, "only one input");
    shell.fails("whale cc -m32 main.c", 2, "-m32 is not supported");
    shell.fails("whale cc main.cpp", 1, "not a C source");
}

#[test]
fn assembly_gives_the_same_object() {
    let shell = project();
    shell.out("whale cc -S -g items.c && cc -c items.s && whale cc main.c -I. -DFIRST=40 items.o -o app");
    assert!(shell.fails("./app too-far", 134, "outside its allocation").contains("items.c:3:"));

    shell.out("whale cc -g -c items.c -o direct.o");
    for dump in ["-x .text", "-x .text.whale_runtime", "-x .eh_frame", "--debug-dump=info,decodedline"] {
        let [direct, assembled] =
            ["direct.o", "items.o"].map(|it| shell.out(&format!("readelf {dump} {it}")));
        assert!(direct == assembled, "`readelf {dump}` differs");
    }

    shell.0.write("odd.c", r#"int f(void) __asm__("a\n.byte 1"); int f(void) { return 1; }"#);
    shell.fails("whale cc -S odd.c", 1, "the assembler cannot spell it");
}

#[test]
fn it_stops_after_any_stage() {
    let shell = Shell::with(&[
        ("good.c", "int main(void) { return ~N; }"),
        ("untyped.c", "int main(void) { return x; }"),
    ]);
    assert!(shell.out("whale cc -E -DN=2 good.c").contains("return ~2;"));
    assert_eq!(shell.out("whale cc -MM good.c"), "good.o: good.c\n");
    assert!(
        shell.out("whale cc --tacky -DN=2 good.c").contains("Unary(Complement, Constant(2), Var(\"tmp.0\"))")
    );
    shell.out("whale cc --lex untyped.c && whale cc --parse untyped.c && whale cc --codegen --fold-constants -DN=2 good.c");
    shell.fails("whale cc --validate untyped.c", 1, "x");
    assert_eq!(shell.out("ls"), "examples\ngood.c\nuntyped.c\n");

    shell.out("mkdir elsewhere; cd elsewhere; for stop in -S -c -lm; do whale cc -DN=2 $stop $OLDPWD/good.c; done; whale cc -DN=2 -c ../good.c");
    assert_eq!(shell.out("ls -d good* elsewhere/*"), "elsewhere/good.o\ngood\ngood.c\ngood.o\ngood.s\n");
}
