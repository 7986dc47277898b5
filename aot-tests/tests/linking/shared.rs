//! Shared libraries and plug-ins of ours have one runtime.

use cases::Workshop;
use whale::Aot;

use crate::compile;

const PLUGIN: &str = "#include <stdlib.h>
    static int calls; static const char *names[] = {\"none\", \"some\"};
    int at(int *items, int index) { return items[index] + calls++; }
    int *make(void) { return calloc(2, sizeof(int)); }
    void offer(int (**function)(int), const char ***table) { *function = abs; *table = names; }";

const HOST: &str = "#include <dlfcn.h>\n#include <stdio.h>\n#include <stdlib.h>
    struct { int (*function)(int); const char **table; } kept;
    int main(int count, char **words) {
        int fault = atoi(words[1]), sum = 0;
        for (int turn = 0; turn < 3; turn++) {
            void *plugin = dlopen(\"./plugin.so\", RTLD_LAZY);
            int (*at)(int *, int) = dlsym(plugin, \"at\"), *(*make)(void) = dlsym(plugin, \"make\");
            int own[2] = {1, 2}, *block = make();
            sum += at(own, fault == 1 ? 2 : 1) + block[fault == 2 ? 2 : 1];
            free(block);
            if (fault == 3) at(block, 0);
            ((void (*)(int (**)(int), const char ***))dlsym(plugin, \"offer\"))(&kept.function, &kept.table);
            dlclose(plugin);
            sum += kept.function(-10);
            dlsym(RTLD_DEFAULT, (char *)&kept + sizeof kept - 1);
        }
        return sum;
    }";

fn assert_traps(shop: &Workshop, command: &str, parts: &[&str]) {
    let process = shop.shell(command);
    assert!(process.status == 134 && parts.iter().all(|part| process.err.contains(part)), "{process:?}");
}

#[test]
fn a_plugin_checks_its_hosts_memory_and_starts_afresh_when_reloaded() {
    let shop = Workshop::default();
    compile(&shop, "plugin.o", &Aot::new(), PLUGIN);
    compile(&shop, "host.o", &Aot::new(), HOST);
    shop.write("exports", "{ global: at; make; offer; local: *; };");
    shop.cc("-shared plugin.o -Wl,--version-script=exports,-Bsymbolic,--gc-sections -o plugin.so");
    shop.cc("host.o -Wl,--gc-sections -o host");
    assert_eq!(shop.shell("./host 0").status, 36);
    assert_traps(&shop, "./host 1", &["outside its allocation", "in at ", "allocated by main"]);
    assert_traps(&shop, "./host 2", &["outside its allocation", "in main ", "allocated by make"]);
    assert_traps(&shop, "./host 3", &["lifetime has ended", "freed by main"]);
}

#[test]
fn libraries_share_a_runtime_under_a_program_of_cs() {
    let shop = Workshop::default();
    compile(&shop, "plugin.o", &Aot::new(), PLUGIN);
    shop.cc("-shared plugin.o -o one.so && cp one.so two.so");
    shop.write(
        "host.c",
        "#include <dlfcn.h>
        int main(int count, char **words) {
            void *one = dlopen(\"./one.so\", RTLD_NOW), *two = dlopen(\"./two.so\", RTLD_NOW);
            int *block = ((int *(*)(void))dlsym(one, \"make\"))();
            dlclose(one);
            return ((int (*)(int *, int))dlsym(two, \"at\"))(block, count);
        }",
    );
    shop.cc("host.c -o host");
    assert_eq!(shop.shell("./host").status, 0);
    assert_traps(&shop, "./host past", &["outside its allocation", "allocated by make"]);
}

#[test]
fn a_librarys_storage_has_bounds_in_the_program() {
    let shop = Workshop::default();
    compile(&shop, "table.o", &Aot::new(), "int table[3] = {4, 5, 6};");
    compile(
        &shop,
        "user.o",
        &Aot::new(),
        "extern int table[]; int main(int n, char **_) { return table[n + 1]; }",
    );
    shop.cc("-shared table.o -o table.so");
    shop.cc("user.o ./table.so -o user");
    assert_eq!(shop.shell("./user").status, 6);
    assert_traps(&shop, "./user past", &["outside its allocation", "allocated by table"]);
}

#[test]
fn calls_into_a_library_keep_what_is_unset() {
    const USER: &str = "#include <dlfcn.h>
        int at(int *, int);
        int main(int count, char **words) {
            int items[2], (*found)(int *, int) = dlsym(RTLD_DEFAULT, \"at\");
            items[0] = 5;
            return at(items, count == 2) + found(items, count == 3);
        }";
    let shop = Workshop::default();
    compile(&shop, "user.o", &Aot::new(), USER);
    for aot in [Aot::new(), Aot::new().optimize(false).debug(true)] {
        compile(&shop, "plugin.o", &aot, PLUGIN);
        shop.cc("-shared plugin.o -o plugin.so");
        shop.cc("user.o ./plugin.so -o user");
        assert_eq!(shop.shell("./user").status, 11);
        for command in ["./user direct", "./user through pointer"] {
            assert_traps(&shop, command, &["uninitialized", "in at ", "called from"]);
        }
    }
}

#[test]
fn a_loop_sees_its_stores_to_an_item_that_a_library_also_names() {
    const LIBRARY: &str = "extern long imported; long twice[32];
        long *own_twice(void) { return twice; }
        long count(long *counter, int turns) { long sum = 0; for (int i = 0; i < turns; i++) ++*counter, sum += imported; return sum; }";
    const PROGRAM: &str = "#include <stdio.h>
        long imported, twice[32], *own_twice(void), count(long *, int);
        __attribute__((noinline)) long fill(long *to, long *from, int turns) { for (int i = 0; i < turns; i++) to[i] = *from + 1; return to[turns - 1]; }
        int main(void) {
            long counted = count(&imported, 31), first = fill(twice, own_twice() + 3, 31);
            printf(\"%ld %ld %ld\", counted, first, fill(own_twice(), twice + 3, 31));
        }";
    let shop = Workshop::default();
    compile(&shop, "library.o", &Aot::new(), LIBRARY);
    compile(&shop, "main.o", &Aot::new(), PROGRAM);
    shop.cc("-shared library.o -o library.so");
    shop.cc("main.o ./library.so -o main");
    assert_eq!(shop.shell("./main").success(), "496 2 3");
}
