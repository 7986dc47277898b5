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
        "whale cc main.c items.c extra.s -I . -D FIRST=40 && mv a.out app",
        "whale cc -c extra.s && whale cc -static -O0 -oapp main.c -I. -DFIRST=40 extra.o -x c - < items.c",
        "whale cc -r main.c items.c -I. -DFIRST=40 -o both.o && whale cc both.o -o app",
        "whale cc -S -g main.c items.c -I. -DFIRST=40 && cc main.s items.s -o app",
        "whale cc -shared items.c -o libitems.so && whale cc main.c -I. -DFIRST=40 libitems.so -Wl,-rpath,. -o app",
    ] {
        assert_eq!(shell.out(&format!("rm -f app; {build} && ./app")), "42\n", "{build}");
    }
    shell
        .out("whale cc -shared items.c -Wl,--default-symver -o libv.so && nm -D libv.so | grep sum@@libv.so");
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
    assert!(shell.out("whale -E -DN=2 good.c").contains("return ~2;"));
    assert_eq!(shell.out("whale cc -MM good.c"), "good.o: good.c\n");
    assert!(
        shell.out("whale cc --tacky -DN=2 good.c").contains("Unary(Complement, Constant(2), Var(\"tmp.0\"))")
    );
    shell.out("whale cc --lex untyped.c && whale cc --parse untyped.c && whale cc --codegen --fold-constants -DN=2 good.c");
    shell.fails("whale cc --validate untyped.c", 1, "x");
    assert_eq!(shell.out("ls"), "examples\ngood.c\nuntyped.c\n");

    shell.out(
        "mkdir elsewhere; cd elsewhere; for stop in -S -c -lm; do whale cc -DN=2 $stop $OLDPWD/good.c; done",
    );
    assert_eq!(
        shell.out("ls -d good* elsewhere/*"),
        "elsewhere/a.out\nelsewhere/good.o\nelsewhere/good.s\ngood.c\n"
    );
}

#[test]
fn each_flag_is_honoured_harmless_or_refused() {
    let main = "#include <limits.h>\n#include <stddef.h>\n#include <stdio.h>\nenum small { ONE };\n\
        int main(void) { printf(\"%zu %zu %zu %zu %d %d %d %d\", sizeof(enum small), sizeof L\"a\", sizeof(wchar_t), \
        sizeof 1.0, (char)200, '\\xff', *\"\\xff\", CHAR_MAX); }";
    let shell = Shell::with(&[("main.c", main)]);
    for flags in [
        "-fshort-enums -funsigned-char",
        "-fshort-wchar -fsingle-precision-constant",
        "-funsigned-char -fsigned-char -fshort-enums -fno-short-enums -fno-strict-aliasing -fno-common -mno-avx",
        "-Os -ggdb3 -mtune=generic -march=nehalem --param ssp-buffer-size=4 -Wno-such-warning -Wp,-D_FORTIFY_SOURCE=2",
    ] {
        let [ours, theirs] =
            ["whale cc", "cc"].map(|cc| shell.out(&format!("{cc} {flags} main.c && ./a.out")));
        assert_eq!(ours, theirs, "{flags}");
    }
    for flag in
        ["-mms-bitfields", "-fpack-struct=2", "-fno-signed-bitfields", "-fopenmp", "-fsanitize=thread"]
    {
        shell.fails(&format!("whale cc {flag} main.c"), 2, &format!("{flag} is not supported"));
    }
    for flag in ["-fno-such-flag", "-mnothing", "-gibberish", "-Ox", "-std=c++17", "-ftree-house"] {
        shell.fails(&format!("whale cc {flag} main.c"), 2, flag.trim_start_matches("-std="));
    }
    shell.fails("whale cc -Wnothing main.c", 1, "-Wnothing");
    shell.fails("whale cc -march=nothing main.c", 1, "nothing");
    assert_eq!(
        shell.out("whale cc -mavx2 -march=haswell -E -dM - < /dev/null | grep -c 'SSE\\|AVX' || true"),
        "0\n"
    );
}

#[test]
fn probes_get_true_answers() {
    let shell = Shell::with(&[
        ("implicit.c", "int main(void) { return absent(); }"),
        ("own.c", "__attribute__((no_sanitize(\"memory\"))) int main(void) { return 0; }"),
        ("complex.c", "_Complex double f(_Complex double z) { return z * z; }"),
    ]);
    shell.out(
        "whale cc -c implicit.c && whale cc -c -Werror -Wno-error=implicit-function-declaration implicit.c",
    );
    shell.fails("whale cc -c -Werror=implicit-function-declaration implicit.c", 1, "absent");
    shell.out("whale cc -Wall -Werror -fsanitize=address,undefined own.c && ./a.out");
    shell.0.write("clean.c", "#if __SSE2__\n#endif\nint strlen(int n) { return n; }\n");
    shell.out("whale cc -c -std=c89 -pedantic -Wundef -Werror -fno-builtin clean.c");
    shell.fails("whale cc -fsyntax-only complex.c", 1, "complex numbers");
    for question in ["-dumpmachine", "-dumpfullversion", "-print-search-dirs", "--print-prog-name=ld"] {
        assert_eq!(shell.out(&format!("whale cc -O2 {question}")), shell.out(&format!("cc {question}")));
    }
    assert!(shell.out("whale cc --version").ends_with(&shell.out("cc --version")));
    assert!(shell.out("whale cc -Wl,--version 2>&1").contains("GNU"));
    let told = shell.out("whale cc -v own.c 2>&1");
    assert!(told.contains("search starts here") && told.contains(" -lc "), "{told}");
}

#[test]
fn it_takes_every_kind_of_input() {
    let assembly = ".globl answer\nanswer: movl $N, %eax\nret\n.section .note.GNU-stack,\"\",@progbits\n";
    let shell = Shell::with(&[
        (
            "the main.c",
            "int answer(void), other(void); int main(void) { return answer() + other() != 2 * N; }",
        ),
        ("answer.S", assembly),
        ("other.i", "# 1 \"other.c\"\nint other(void) { int N = 7, linux = 0; return N + linux; }\n"),
        ("words", "'the main.c'\n@more"),
        ("more", "-D\\N=\"7\" other.i"),
        ("endless", "@endless"),
    ]);
    shell.out("whale cc @words answer.S && ./a.out");
    shell.out("whale cc -c -DN=7 -MMD -x assembler-with-cpp answer.S && whale cc answer.o @words && ./a.out");
    assert_eq!(shell.out("cat answer.d"), "answer.o: answer.S\n");
    shell.fails("whale cc @endless", 2, "too many");
}

#[test]
fn a_header_is_found_beside_a_source_in_any_encoding() {
    let shell = Shell::with(&[("which.h", "#define WHICH 1")]);
    shell.out("mkdir src; echo '#define WHICH 0' > src/which.h");
    let text = "\u{feff}#include \"which.h\"\r\nint main(void) { return WHICH; }\r\n";
    for bytes in [text.into(), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()] {
        std::fs::write(shell.0.path("src/main.c"), bytes).unwrap();
        shell.out("whale jit src/main.c && whale cc -Wp,-MMD,rules -o app src/main.c && ./app");
        assert_eq!(shell.out("cat rules"), "app: src/main.c src/which.h\n");
    }
}

#[test]
fn errno_starts_at_zero() {
    let shell = Shell::with(&[("main.c", "#include <errno.h>\nint main(void) { return errno; }")]);
    shell.out("whale jit main.c && whale jit -O0 --timeout 60 main.c && whale cc main.c && ./a.out");
}

#[test]
fn a_program_starts_without_a_stack_for_signals() {
    let source = "#include <signal.h>\nint main(void) { stack_t own; return sigaltstack(0, &own) || own.ss_flags != SS_DISABLE; }";
    Shell::with(&[("main.c", source)]).out("whale jit main.c && whale cc main.c && ./a.out");
}

#[test]
fn the_standard_chooses_the_language() {
    let shell = Shell::with(&[
        ("new.c", include_str!("c23.c")),
        (
            "old.c",
            "int main(void) { int asm = 1, typeof = 2, inline = 3, restrict = 4, bool = 10; return asm + typeof + inline + restrict - bool; }",
        ),
        ("none.c", "int f(); int g(void) { return f(1); }"),
        ("wide.c", "enum e : char { A = 128 };"),
    ]);
    shell.out("whale cc -std=c23 new.c && ./a.out && whale jit --std gnu23 new.c && whale cc -ansi old.c && ./a.out");
    shell.fails("whale cc -c none.c && whale cc -std=c23 -c none.c", 1, "takes 0 arguments");
    shell.fails("whale cc -std=c23 -c wide.c", 1, "too large for its type");
}

#[test]
fn a_sanitizer_flag_at_the_link_lists_leaks() {
    let shell = Shell::with(&[("lose.c", "#include <stdlib.h>\nint main(void) { return !malloc(5); }")]);
    shell.out("whale cc -c lose.c && whale cc lose.o && ./a.out");
    let lost = shell.run("whale cc -fsanitize=leak lose.o && ./a.out");
    assert!(lost.err.starts_with("leak: 5 bytes in 1 block, allocated by main at lose.c:2:"), "{}", lost.err);
}

#[test]
fn rounding_math_follows_the_mode() {
    let source = "#include <fenv.h>\nint main(void) { fesetround(FE_UPWARD); return 1 + 0x1p-80 > 1; }";
    let shell = Shell::with(&[("up.c", source)]);
    assert_eq!(shell.run("whale cc -frounding-math up.c -o up && ./up").status, 1);
    assert_eq!(shell.out("whale cc -frounding-math -fno-rounding-math up.c -o up && ./up"), "");
}

#[test]
fn a_jobserver_gets_its_tokens_back_and_changes_no_byte() {
    let compile = "whale cc -O2 -c examples/lisp.c -o";
    let script = format!(
        "mkfifo jobs && exec 7<> jobs && printf ab >&7 && {compile} alone.o &&
        MAKEFLAGS='-j3 --jobserver-auth=7,7' {compile} shared.o && MAKEFLAGS='-j3 --jobserver-auth=8,9' {compile} closed.o &&
        cmp alone.o shared.o && cmp alone.o closed.o && timeout 5 head -c 2 <&7 | wc -c"
    );
    assert_eq!(Shell::new().out(&script).trim(), "2");
}

#[test]
fn values_that_live_into_thousands_of_cases_reach_each() {
    let cases: String = (0..9000).map(|at| format!("case {at}: return to[{}] + {at};\n", at % 3)).collect();
    let source = format!(
        "__attribute__((noinline)) int pick(int at, int *to) {{ switch (at) {{ {cases} }} return 0; }}
        int main(int count, char **words) {{ int to[] = {{5, 6, 7}}; return pick(8998 + count, to) != 9006; }}"
    );
    assert_eq!(Shell::with(&[("cases.c", &source)]).out("whale jit cases.c"), "");
}
