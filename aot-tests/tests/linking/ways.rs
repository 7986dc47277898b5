//! Every way of linking, none with a warning.

use cases::{LEVELS, TrapSeen, Workshop};
use whale::{Aot, Cpu};

use crate::compile;

const LIBRARY: &str = "int table[3] = {4, 5, 6}; int get(int *p, int i) { return p[i]; }";
const CLIENT: &str = "int get(int *, int); int atoi(const char *); extern int table[];
    int main(int argc, char **argv) { int own[2] = {30, 31}; return get(own, atoi(argv[1])) + table[atoi(argv[2])]; }";

#[test]
fn two_objects_share_their_runtime_and_their_checks() {
    let shop = Workshop::default();
    for optimize in LEVELS {
        compile(&shop, "library.o", &Aot::new().optimize(optimize), LIBRARY);
        compile(&shop, "client.o", &Aot::new().optimize(!optimize), CLIENT);
        for flags in ["-pie", "-no-pie", "-static", "-static-pie", "-Wl,--gc-sections,-z,now,-z,text"] {
            shop.cc(&format!("{flags} client.o library.o -Wl,--fatal-warnings -o both"));
            assert_eq!(shop.shell("./both 1 2").status, 37, "{flags}");
            for (arguments, function) in [("2 0", "in get at"), ("0 3", "in main at")] {
                let process = shop.shell(&format!("./both {arguments}"));
                assert!(TrapSeen::of_process(&process).is_some(), "{flags}: {process:?}");
                assert!(
                    process.err.contains("outside its allocation") && process.err.contains(function),
                    "{process:?}"
                );
            }
        }
    }
}

#[test]
fn a_program_keeps_one_copy_of_an_adapter() {
    let shop = Workshop::default();
    let source = |name| format!("int get(int *, int); int {name}(int *p) {{ return get(p, *p); }}");
    for name in ["first", "second"] {
        compile(&shop, &format!("{name}.o"), &Aot::new(), &source(name));
    }
    shop.write(
        "main.c",
        "int first(int *), second(int *); int get(int *p, int i) { return p[i]; }
        int main(void) { int numbers[] = {1, 20}; return first(numbers) + second(numbers); }",
    );
    shop.cc("main.c first.o second.o -Wl,--fatal-warnings -o both");
    assert_eq!(shop.shell("./both").status, 40);
    for adapter in ["whale.check_read_4", "whale.call_c"] {
        assert_eq!(
            shop.shell(&format!("nm both | grep -c ' {adapter}$'")).success().trim(),
            "1",
            "{adapter}"
        );
    }
}

#[test]
fn either_half_may_be_built_by_cc_or_be_a_shared_library() {
    let shop = Workshop::default();
    shop.write("library.c", LIBRARY);
    shop.write("client.c", CLIENT);
    compile(&shop, "library.o", &Aot::new(), LIBRARY);
    compile(&shop, "client.o", &Aot::new(), CLIENT);
    shop.cc("-shared library.o -Wl,--fatal-warnings,-z,defs,-z,text -o library.so");
    for halves in
        ["client.o library.c", "client.c library.o", "client.c ./library.so", "client.o ./library.so"]
    {
        shop.cc(&format!("{halves} -o mixed"));
        assert_eq!(shop.shell("./mixed 1 2").status, 37, "{halves}");
    }
    // A segment that is both writable and executable, such as an executable stack, has these flags.
    assert!(!shop.shell("readelf -lW mixed library.so").success().contains("RWE"));
}

#[test]
fn what_c_does_with_the_heap_causes_no_false_trap() {
    let shop = Workshop::default();
    shop.write(
        "library.c",
        "#include <stdlib.h>
        #include <string.h>
        void take(void *block) { free(block); }
        char *make(int size) { return memset(malloc(size), 1, size); }
        void fill(char ***out) { **out = make(8); }",
    );
    let client = "void *malloc(unsigned long), free(void *), take(void *), fill(char ***);
        char *make(int), *volatile kept;
        static int larger(void) { take(malloc(17)); return make(24)[23]; }
        static int refilled(void) {
            char *cell = 0, **out = &cell;
            fill(&out), free(cell = malloc(3000)), free(cell = malloc(8)), fill(&out);
            return *cell;
        }
        static int recycled(void) {
            char *ours = kept = malloc(5000);
            kept = malloc(5000), free(ours);
            return *(char *)((unsigned long)make(4000) + 200 & -64);
        }
        static int unmapped(char *volatile *cell) { *cell = malloc(1 << 24); take(*cell); return *cell != 0; }
        static int stray(char *volatile *cell) {
            char *first = kept = malloc(24), *second = malloc(24);
            *second = 1, *cell = second + (first - second);
            return (*cell)[second - first];
        }
        int main(void) {
            char **cell = (char **)make(8);
            return larger() + 2 * refilled() + 4 * recycled() + 8 * unmapped(cell) + 16 * stray(cell);
        }";
    for optimize in LEVELS {
        compile(&shop, "client.o", &Aot::new().optimize(optimize), client);
        shop.cc("client.o library.c -o both");
        assert_eq!(shop.shell("./both").status, 31);
    }
}

#[test]
fn blocks_that_c_frees_leave_nothing_behind() {
    let shop = Workshop::default();
    compile(
        &shop,
        "library.o",
        &Aot::new(),
        "void *malloc(unsigned long); void *make(void) { return malloc(8); }",
    );
    shop.write(
        "client.c",
        "#include <malloc.h>
        void *make(void);
        int main(void) {
            for (int i = 0; i < 20000; i++) free(make());
            struct mallinfo heap = mallinfo();
            return heap.uordblks + heap.hblkhd > 100000;
        }",
    );
    shop.cc("-w client.c library.o -o both");
    assert_eq!(shop.shell("./both").status, 0);
}

#[test]
fn the_same_input_gives_the_same_bytes() {
    // This one is large enough to be compiled on several threads.
    let load = || whale::load(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/lisp.c")).unwrap();
    for aot in [Aot::new(), Aot::new().optimize(false).debug(true), Aot::new().cpu(Cpu::V3)] {
        assert!(aot.compile(load()).unwrap() == aot.compile(load()).unwrap(), "{aot:?}");
    }
}
