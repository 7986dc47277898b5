//! `jit`, `aot` and `ir` at work.

use crate::Shell;

#[test]
fn the_examples_give_their_results() {
    let shell = Shell::new();
    let results = [
        ("answer", "i32 42"),
        ("fibonacci", "i32 75025"),
        ("gcd", "u64 21"),
        ("sort", "i32 925020296"),
        ("matrix", "i32 24960"),
        ("sieve", "i32 1229"),
    ];
    for (name, result) in results {
        let file = format!("examples/{name}.json");
        let runs =
            format!("whale jit {file} && whale jit -O0 {file} && whale aot {file} --exe -o it && ./it");
        assert_eq!(shell.out(&runs), format!("{result}\n").repeat(3));
    }
    shell.fails("whale jit examples/trap.json", 134, "trap at @f0 %b0 instruction 6 (%v6): division by zero");
    shell.fails(
        "whale ir run examples/trap.json",
        1,
        "trap at @f0 %b0 instruction 6 (%v6): division by zero",
    );
}

#[test]
fn a_function_takes_literals_and_decimal_floats() {
    let shell = Shell::with(&[(
        "f.c",
        "double scale(int n, float x, int on) { return on ? n * x : 0; } void idle(void) {}",
    )]);
    for engine in ["jit", "ir run"] {
        let call = format!("whale {engine} f.c --function scale");
        assert_eq!(
            shell.out(&format!("{call} --arg -3 --arg=-0.5 --arg 1")),
            "f64 0x3ff8000000000000 (1.5)\n"
        );
        assert_eq!(shell.out(&format!("whale {engine} - --input-format c < f.c")), "void\n");
        shell.fails(&format!("{call} --arg 1"), 1, "needs 3 --arg, not 1");
        shell.fails(&format!("{call} --arg 1.5 --arg 1 --arg 1"), 1, "invalid argument 1");
        shell.fails(&format!("whale {engine} f.c --function skale"), 1, "did you mean \"scale\"?");
    }
}

#[test]
fn a_c_program_behaves_as_one() {
    let main = "#include <stdio.h>\n#include <stdlib.h>\n#include <math.h>\nint twice(int);\n\
        static void bye(void) { puts(\"bye\"); }\n\
        int main(int argc, char **argv, char **envp) { atexit(bye); at_quick_exit(bye);\n\
          fprintf(stdout, \"%s|%s|%g|%c|%d\\n\", argv[1], argv[2], j0(0), getchar(), !!envp[0] + !argv[argc]); return twice(N); }";
    let shell = Shell::with(&[("main.c", main), ("twice.c", "int twice(int x) { return 2 * x; }")]);
    shell.out("cc -shared -fPIC twice.c -o libtwice.so");
    for rest in ["twice.c", "--load libtwice.so"] {
        let done = shell.run(&format!("echo x | whale jit -DN=21 main.c {rest} -- '-a b' --help"));
        assert_eq!((done.status, &*done.out), (42, "-a b|--help|1|x|2\nbye\n"), "{}", done.err);
    }
    shell.fails("whale jit -DN=21 main.c", 1, "unresolved import \"twice\"");
    shell.fails("whale jit -DN=21 main.c --load absent.so", 1, "absent.so");
    shell.fails("whale jit examples/answer.json -- extra", 2, "only a C program");
    assert_eq!(
        shell
            .run("echo 'int main(int n, char **v) { return 7 + !!v[n]; }' | whale ir run --input-format c -")
            .status,
        7
    );
}

#[test]
fn a_c_program_ends_when_its_pipe_closes() {
    let shell = Shell::with(&[("yes.c", "int puts(const char *); int main(void) { for (;;) puts(\"y\"); }")]);
    assert_eq!(shell.out("whale jit yes.c | head -n 1"), "y\n");
}

#[test]
fn limits_end_any_program() {
    let shell = Shell::with(&[
        ("spin.c", "int main(void) { for (;;); }"),
        ("wait.c", "int pause(void); int main(void) { return pause(); }"),
        ("big.c", "int main(void) { char big[100000]; big[0] = 0; return big[0]; }"),
    ]);
    shell.fails("whale jit spin.c --timeout 0.05", 134, "time limit reached");
    shell.fails("whale jit wait.c --timeout 0.05", 134, "time limit reached");
    shell.fails("whale ir run spin.c --timeout 0.05", 1, "time limit reached");
    shell.fails("whale ir run spin.c --max-steps 100", 1, "interpreter step limit 100 reached at @f0");
    shell.fails("whale ir run big.c --max-memory 64K", 1, "memory limit 65536");
    shell.fails(
        "whale jit examples/sieve.json --max-input 100",
        1,
        "limit of 100 bytes; --max-input raises it",
    );
}

#[test]
fn unset_bytes_read_as_zeros_on_request() {
    let shell = Shell::with(&[("unset.c", "int main(void) { int cells[2]; return cells[1]; }")]);
    shell.fails("whale jit unset.c", 134, "uninitialized byte");
    assert_eq!(shell.out("whale jit -fzero-unset unset.c && whale cc -fzero-unset unset.c && ./a.out"), "");
    assert!(shell.out("whale ir print -fzero-unset unset.c").contains(", zero_unset {"));
}

#[test]
fn extensions_of_c_are_refused_on_request() {
    let shell = Shell::with(&[("empty.c", "struct empty {}; int main(void) { return 0; }")]);
    assert_eq!(shell.out("whale jit empty.c && whale cc empty.c && ./a.out"), "");
    for command in ["cc -pedantic-errors", "jit --pedantic-errors", "aot --pedantic-errors -o empty.o"] {
        shell.fails(&format!("whale {command} empty.c"), 1, "needs a member");
    }
}

#[test]
fn advice_on_inlining_is_followed_and_survives_text() {
    let source = format!(
        "static inline __attribute__((always_inline)) int large(volatile int *p) {{ return 0 {}; }}
        static __attribute__((noinline)) int tiny(int x) {{ return x; }}
        static inline int plain(int x) {{ return x; }}
        int main(void) {{ int x = 0; return large(&x) + large(&x) + tiny(plain(x)); }}",
        "+ *p".repeat(300)
    );
    let shell = Shell::with(&[("advice.c", &source)]);
    let text = shell.out("whale ir print -fzero-unset advice.c > advice.wir && whale ir print advice.wir");
    for word in ["inline", "always_inline", "noinline"] {
        assert!(text.contains(&format!(", {word}, zero_unset {{")), "{word}");
    }
    let code = shell.out("whale aot advice.wir --emit clif -o -");
    assert!(code.contains("; tiny") && !code.contains("; large"));
}

#[test]
fn bit_builtins_become_instructions() {
    let source = "unsigned long f(unsigned x, unsigned long y) {
        return __builtin_clz(x) + __builtin_ctzl(y) + __builtin_popcount(x) + __builtin_bswap64(y); }";
    let code = Shell::with(&[("bits.c", source)]).out("whale aot bits.c --emit clif -o -");
    for opcode in ["clz", "ctz", "popcnt", "bswap"] {
        assert!(code.contains(&format!("= {opcode}")), "{opcode}");
    }
}

#[test]
fn aot_writes_libraries_and_headers() {
    let shell = Shell::with(&[("use.c", "#include \"gcd.h\"\nint main(void) { return my_gcd(126, 84); }")]);
    for library in ["gcd.o", "libgcd.a", "libgcd.so", "libgcd.so.1.2"] {
        shell.out(&format!(
            "whale aot examples/gcd.json --export gcd=my_gcd --header gcd.h --cpu x86-64-v2 -o {library}"
        ));
        assert_eq!(
            shell.run(&format!("cc -Wall -Werror use.c ./{library} -o use && ./use")).status,
            42,
            "{library}"
        );
    }
    assert_eq!(shell.out("head -c 7 libgcd.a"), "!<arch>");
    shell.fails("whale aot examples/gcd.json --exe --function gcd -o it", 1, "takes no parameters");
}

#[test]
fn each_cpu_level_uses_its_instructions() {
    let shell = Shell::with(&[("add.c", "double add(double a, double b) { return a + b; }")]);
    for (cpu, has_avx) in [("x86-64", false), ("x86-64-v2", false), ("x86-64-v3", true), ("x86-64-v4", true)]
    {
        let code = shell.out(&format!("whale aot add.c --cpu {cpu} --emit asm"));
        assert!(code.contains(if has_avx { " vaddsd " } else { " addsd " }), "{cpu}: {code}");
    }
}

#[test]
fn checked_code_takes_the_short_instructions() {
    let shell = Shell::with(&[
        ("zeros.c", "int zeros(long *bits) { return __builtin_ctzl(*bits); }"),
        ("tables.c", include_str!("../../jit-tests/cases/optimised/tables.c")),
        ("goto.c", include_str!("../../jit-tests/cases/optimised/shared_dispatch.c")),
    ]);
    assert!(shell.out("whale aot zeros.c --emit asm").contains(" tzcnt "));
    for file in ["tables.c", "goto.c"] {
        let code = shell.out(&format!("whale aot {file} --emit asm"));
        let lines: Vec<_> = code.lines().collect();
        let tables: Vec<_> =
            lines.windows(3).filter(|it| it[2].contains("movsxd") && it[2].contains("*4]")).collect();
        assert!(!tables.is_empty() && !tables.iter().any(|it| it[0].contains(" cmovb ")), "{code}");
    }
}

#[test]
fn a_header_compiles_whatever_its_symbols() {
    let symbols = ["INT8_MAX", "SIZE_MAX", "_Bool", "__attribute__", "WHALE_GCD_H", "class", "é", "*/"];
    let exports = symbols.map(|symbol| format!("--export 'gcd={symbol}'")).join(" ");
    Shell::new().out(&format!(
        "whale aot examples/gcd.json {exports} -o gcd.so --header gcd.h && cc -fsyntax-only -Wall -x c gcd.h"
    ));
}

#[test]
fn ir_prints_and_verifies() {
    let shell = Shell::new();
    shell.out("whale aot examples/answer.json --emit wir -o a.wir");
    assert_eq!(shell.out("whale ir verify a.wir"), "Verified IR a.wir\n");
    assert_eq!(shell.out("whale ir print a.wir --format-version 8 -o b.wir"), "Wrote IR to b.wir\n");
    assert!(shell.out("whale ir print b.wir").contains("format_version 8"));
    assert_eq!(shell.out("whale ir print - --format-version 2 < b.wir"), shell.out("cat a.wir"));
    shell.fails("whale ir print examples/trap.json --format-version 3", 1, "needs format 7");
    shell.fails("whale ir print a.wir --max-output 10", 1, "limit");
}

#[test]
fn ir_lowers_where_the_build_has_the_feature() {
    let shell = Shell::new();
    if !cfg!(feature = "socket-cli") {
        return drop(shell.fails("whale ir lower examples/answer.json", 2, "--features socket-cli"));
    }
    assert_eq!(
        shell.out("whale ir lower examples/gcd.json --no-verify"),
        shell.out("whale jit examples/gcd.json --emit wir")
    );
    assert!(
        shell
            .out("whale ir lower examples/gcd.json --target whale-bytecode-v1")
            .contains("\"whale-bytecode-v1\"")
    );
    shell.fails("whale ir lower absent.json --target z80", 1, "unknown target \"z80\"");
}

#[test]
fn other_forms_timings_and_completions() {
    let shell = Shell::new();
    assert!(shell.out("whale jit examples/gcd.json --emit clif").contains("urem"));
    assert!(shell.out("whale aot examples/gcd.json -O0 --emit asm").contains("div "));
    let graph = shell.out("whale jit examples/gcd.json --emit dot");
    assert!(graph.contains("f0_b1 -> f0_b2 [label=\"true\"];") && graph.contains("urem u64"), "{graph}");
    let timed = shell.run("whale jit examples/gcd.json --timings");
    let stages: Vec<_> =
        timed.err.lines().filter_map(|line| line.split(' ').next().filter(|it| !it.is_empty())).collect();
    assert_eq!(
        (&*timed.out, &stages[..]),
        ("u64 21\n", &["read", "parse", "verify", "compile", "run", "total"][..])
    );
    assert!(
        ["\n  translate ", "\n  rotate ", "\n  codegen "].iter().all(|step| timed.err.contains(step)),
        "{}",
        timed.err
    );
    let [first, later] = ["translate", "traps"]
        .map(|pass| shell.out(&format!("whale jit examples/gcd.json --emit clif --after {pass}")));
    assert!(
        first.contains("trapnz") && later.contains("urem") && !later.contains("trapnz"),
        "{first}{later}"
    );
    assert!(shell.run("whale jit examples/gcd.json --emit clif --after rotat").err.contains("rotate"));
    assert!(shell.run("whale jit examples/gcd.json --emit asm --after rotate").err.contains("--emit clif"));
    shell.out("whale completions bash | bash -n");
    for command in ["", "jit", "aot", "cc", "ir run", "ir lower"] {
        assert!(shell.out(&format!("whale {command} --help")).contains("Example"), "{command}");
    }
}

#[test]
fn a_trap_does_not_wait_for_a_full_pipe() {
    let case = include_str!("../../jit-tests/cases/traps/while_a_pipe_is_full.c");
    let done = Shell::with(&[("full.c", case)]).run("timeout -s KILL 60 whale jit full.c");
    assert_eq!((done.status, done.out.as_str()), (134, "buffered\n"));
    assert!(done.err.contains("null pointer access"), "{}", done.err);
}

#[test]
fn a_report_finds_a_block_that_another_thread_freed_long_ago() {
    let source = "#include <pthread.h>
        #include <stdlib.h>
        static void *volatile kept;
        static void *end(void *block) {
            free(block);
            for (int i = 0; i < 4000; i++) free(kept = malloc(80));
            return 0;
        }
        int main(void) {
            pthread_t thread;
            char *block = malloc(8);
            pthread_create(&thread, 0, end, block);
            pthread_join(thread, 0);
            kept = malloc(8);
            return *block;
        }";
    let shell = Shell::with(&[("stale.c", source)]);
    for command in ["whale jit stale.c", "whale cc stale.c && ./a.out"] {
        let report = shell.run(command).err;
        assert!(report.contains("allocated by main at stale.c:11:"), "{report}");
        assert!(report.contains("freed by end at stale.c:5:"), "{report}");
    }
}

#[test]
fn a_link_in_the_place_of_perfs_map_is_refused() {
    let shell = Shell::with(&[("victim", "untouched")]);
    let plant = "echo $$ > pid; ln -s $PWD/victim /tmp/perf-$$.map; exec whale jit examples/gcd.json";
    let refused =
        shell.run(&format!("PERF_BUILDID_DIR=. sh -c '{plant}'; rm /tmp/perf-$(cat pid).map; cat victim"));
    assert!(refused.err.contains("cannot write the map for perf"), "{}", refused.err);
    assert_eq!(refused.out, "untouched");
}
