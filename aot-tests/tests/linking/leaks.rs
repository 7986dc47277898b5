//! The report of leaks at exit.

use cases::{LEVELS, Workshop};
use whale::Aot;

use crate::compile;

const PROGRAM: &str = "#include <pthread.h>\n#include <stdint.h>\n#include <stdio.h>\n#include <stdlib.h>
    struct node { struct node *next; } *list; char *past; uintptr_t tagged; union { void *p; long n; } pun;
    static void *lose(void *unused) {
        for (int i = 0; i < 3; i++) { struct node *cycle = malloc(sizeof *cycle); cycle->next = cycle; }
        return 0;
    }
    int main(int count, char **words) {
        list = malloc(sizeof *list), list->next = calloc(1, sizeof *list);
        past = (char *)malloc(8) + 100, tagged = (uintptr_t)malloc(8) | 1ul << 60;
        pun.p = malloc(8), pun.n += 1;
        pthread_key_t key; pthread_key_create(&key, 0), pthread_setspecific(key, malloc(8));
        pthread_t thread;
        if (count == 2) pthread_create(&thread, 0, lose, 0), pthread_join(thread, 0);
        printf(\"done\");
    }";

#[test]
fn only_blocks_that_nothing_leads_to_are_reported() {
    let shop = Workshop::default();
    for optimize in LEVELS {
        compile(&shop, "main.o", &Aot::new().optimize(optimize).report_leaks(true), PROGRAM);
        shop.cc("main.o -o main");
        assert_eq!(shop.shell("./main").success(), "done");
        assert_eq!(shop.shell("ASAN_OPTIONS=a=1:detect_leaks=0 ./main lose").success(), "done");
        let process = shop.shell("./main lose");
        assert_eq!(
            (process.status, &*process.out, process.err.lines().count()),
            (23, "done", 1),
            "{process:?}"
        );
        assert!(process.err.starts_with("leak: 24 bytes in 3 blocks, allocated by lose at "), "{process:?}");
    }
}

#[test]
fn a_block_is_no_leak_while_a_call_that_exit_cut_short_needs_it() {
    const CUT_SHORT: &str = "#include <stdlib.h>
        __attribute__((noinline)) void finish(int now) { if (now) exit(0); }
        int main(int count, char **words) { int *held = calloc(1, 4); finish(count); int n = *held; free(held); return n; }";
    let shop = Workshop::default();
    for optimize in LEVELS {
        compile(&shop, "main.o", &Aot::new().optimize(optimize).report_leaks(true), CUT_SHORT);
        shop.cc("main.o -o main");
        shop.shell("./main").success();
    }
}
