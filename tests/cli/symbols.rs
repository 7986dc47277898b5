//! What attributes, pragmas and flags make of symbols, among our objects and those of `cc`.

use crate::Shell;

const DEFAULTS: &str = "
    __attribute__((weak)) int hook(int *p) { return p[0]; }
    __attribute__((weak)) int count(int n, ...) { return 0; }
    __attribute__((weak)) const int limits[1] = {1};
    static int fallback(void) { return 1; }
    int handler(void) __attribute__((weak, alias(\"fallback\")));
    int original(int *) __attribute__((alias(\"hook\")));
    int use(int *p, int i) { return hook(p) + count(1, 2) + limits[i] + limits[0] + handler() + original(p); }";
const OVERRIDES: &str = "
    int hook(int *p) { return p[1]; }
    int count(int n, ...) { return 5; }
    const int limits[2] = {2, 3};
    int handler(void) { return 7; }";
const USER: &str = "int use(int *, int), hook(int *), count(int, ...);
    int main(int argc, char **argv) { int own[] = {10, 20}; return use(own, argc - 1) + hook(own) + count(0); }";

#[test]
fn a_strong_definition_replaces_a_weak_one() {
    let shell = Shell::with(&[("defaults.c", DEFAULTS), ("overrides.c", OVERRIDES), ("user.c", USER)]);
    shell.out("cc -c overrides.c -o theirs.o");
    for level in ["-O2", "-O0 -g"] {
        shell.out(&format!("whale cc {level} -c defaults.c overrides.c user.c"));
        assert_eq!(shell.run("cc user.o defaults.o && ./a.out").status, 33);
        for objects in [
            "user.o defaults.o overrides.o",
            "theirs.o defaults.o user.o",
            "-static defaults.o user.o theirs.o",
        ] {
            assert_eq!(shell.run(&format!("cc {objects} && ./a.out second")).status, 72, "{level} {objects}");
        }
    }
    assert_eq!(shell.run("whale jit user.c defaults.c").status, 33);
    assert_eq!(shell.run("whale jit user.c defaults.c overrides.c -- second").status, 72);
    assert_eq!(
        shell.run("whale cc -S defaults.c && cc user.o defaults.s theirs.o && ./a.out second").status,
        72
    );
}

#[test]
fn a_weak_function_is_checked() {
    let main = "int get(int *, int); int main(void) { int own[] = {1}; return get(own, 1); }";
    let shell = Shell::with(&[
        ("get.c", "__attribute__((weak)) int get(int *p, int i) { return p[i]; }"),
        ("main.c", main),
    ]);
    shell.fails("whale cc -c get.c main.c && cc main.o get.o && ./a.out", 134, "outside its allocation");
}

#[test]
fn common_variables_are_merged_and_checked() {
    let main = "int table[2], get(int); int main(int argc, char **argv) { table[1] = 4; return get(argc); }";
    let shell = Shell::with(&[
        ("get.c", "int table[2]; int get(int i) { return table[i] + table[0]; }"),
        ("main.c", main),
        ("value.c", "int table[2] = {1};"),
    ]);
    shell.out("whale cc -fcommon -g -O2 -c get.c main.c value.c && whale cc -fcommon -S get.c");
    for (objects, status) in [("get.o", 4), ("get.s", 4), ("get.o value.o", 5), ("value.c get.o", 5)] {
        assert_eq!(
            shell.run(&format!("cc -Wl,--fatal-warnings main.o {objects} && ./a.out")).status,
            status,
            "{objects}"
        );
        shell.fails("./a.out beyond", 134, "outside its allocation");
    }
    assert!(shell.run("whale cc -c get.c main.c && cc get.o main.o").err.contains("multiple definition"));
}

#[test]
fn visibility_decides_what_a_library_exports() {
    let library = "int plain(void) { return 1; } int number = 1;
        __attribute__((visibility(\"protected\"))) int guarded(void) { return 2; }
        __attribute__((used)) static int unused(void) { return 3; }
        \n#pragma GCC visibility push(default)\n int declared(void); int shown = 4; \n#pragma GCC visibility pop\n
        int declared(void) { return 5; } int after(void) { return 6; }";
    let shell = Shell::with(&[("library.c", library)]);
    shell.out(
        "whale cc -O2 -fvisibility=hidden -shared library.c -o library.so && nm library.so | grep -qw unused",
    );
    let exported =
        shell.out("readelf -W --dyn-syms library.so | awk '$7 ~ /^[0-9]+$/ { print $8, $6 }' | sort");
    assert_eq!(exported, "declared DEFAULT\nguarded PROTECTED\nshown DEFAULT\n");
}

#[test]
fn the_linker_wraps_calls_between_our_objects() {
    let wrapper = "int __real_get(int *), __real_sum(int, ...);
        int __wrap_get(int *p) { return __real_get(p) + 10; } int __wrap_sum(int n, ...) { return __real_sum(n) + 20; }";
    let shell = Shell::with(&[
        ("real.c", "int get(int *p) { return *p; } int sum(int n, ...) { return n; }"),
        ("wrapper.c", wrapper),
        (
            "main.c",
            "int get(int *), sum(int, ...); int main(void) { int n = 1; return get(&n) + sum(2, 0); }",
        ),
    ]);
    shell.out("whale cc -O2 -c real.c wrapper.c main.c");
    for wrapper in ["wrapper.o", "wrapper.c"] {
        assert_eq!(
            shell.run(&format!("cc main.o real.o {wrapper} -Wl,--wrap=get,--wrap=sum && ./a.out")).status,
            33
        );
    }
}

#[test]
fn a_library_function_is_wrapped_or_refused() {
    let source = "#include <stdio.h>
        FILE *__wrap_fopen(const char *path, const char *mode) { puts(path); return 0; }
        int main(void) { return fopen(\"main.c\", \"r\") != 0; }";
    let shell = Shell::with(&[("main.c", source)]);
    assert_eq!(shell.out("whale cc main.c -Wl,--wrap=fopen && ./a.out"), "main.c\n");
    for flags in
        ["-Wl,-O1,--wrap=malloc", "-Wl,--wrap,strcpy", "-Xlinker --wrap -Xlinker abort", "-Wl,-wrap -Wl,free"]
    {
        shell.fails(&format!("whale cc main.c {flags}"), 1, "does not support `--wrap=");
    }
}

#[test]
fn the_end_of_a_section_is_not_what_follows_it() {
    let source = "int following[8] = {1}; extern int __stop_numbers[];
        __attribute__((section(\"numbers\"))) static int numbers[8] = {[7] = 7};
        int main(void) { return __stop_numbers == following ? __stop_numbers[-1] : following[0]; }";
    let script = "SECTIONS { .joined : ALIGN(32) { KEEP(*(numbers)) __stop_numbers = .; main.o(.data) } } INSERT AFTER .bss;";
    let shell = Shell::with(&[("main.c", source), ("script", script)]);
    assert_eq!(shell.run("whale cc -c main.c && cc main.o -Wl,-T,script && ./a.out").status, 7);
}

#[test]
fn the_dialect_decides_which_inline_functions_are_defined() {
    let source = "inline int bare(void) { return 1; } extern inline int marked(void) { return 2; } int marked(void);
        extern inline __attribute__((gnu_inline)) int gnu(void) { return 3; } int gnu(void);
        extern inline __attribute__((gnu_inline)) int again(void) { return 4; } int again(void) { return 5; }";
    let shell = Shell::with(&[("inline.c", source)]);
    let defined = |flags| {
        shell.out(&format!("whale cc {flags} -c inline.c && nm -gj --defined-only inline.o | grep -v '[._]'"))
    };
    assert_eq!(defined(""), "again\nmarked\n");
    assert_eq!(defined("-std=gnu89"), "again\nbare\n");
    assert_eq!(defined("-fgnu89-inline"), "again\nbare\n");
}

#[test]
fn every_engine_runs_constructors() {
    let source = "static int n; __attribute__((constructor)) static void set(int argc) { n = 40 + argc; }
        __attribute__((destructor)) static void end(void) { n /= n - 42; } int main(void) { return n; }";
    let listed = "static void f(void) {} __attribute__((section(\".init_array\"))) void (*p)(void) = f; int main(void) {}";
    let shell = Shell::with(&[("hooks.c", source), ("listed.c", listed)]);
    assert_eq!(shell.run("whale jit hooks.c").status, 41);
    assert_eq!(shell.run("whale ir run hooks.c").status, 40);
    shell.fails("whale jit hooks.c -- second", 134, "division by zero");
    shell.fails("whale jit listed.c", 1, "only the system's loader calls");
    shell.out("whale cc listed.c && ./a.out");
}
