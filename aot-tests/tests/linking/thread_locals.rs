//! Thread-local variables that one object defines and another uses.

use cases::{LEVELS, Workshop};
use whale::Aot;

use crate::compile;

const LIBRARY: &str = r#"
    __thread int row[3] = {4, 5, 6};
    __attribute__((weak)) __thread int zero;
    __thread const char *text = "abc";
    int *own_row(void) { return row; }
    int step(void) { return ++zero + *text++; }"#;
const CLIENT: &str = "
    #include <pthread.h>
    extern __thread int row[3], zero;
    extern __thread const char *text;
    int *own_row(void), step(void);
    static void *work(void *index) {
        zero += 10, row[1]++;
        long first = step(), is_right = first == 11 + 'a' && *text == 'b' && zero == 11 && own_row() == row;
        return (void *)(is_right * row[(long)index]);
    }
    int main(int argc, char **argv) {
        pthread_t thread;
        void *results[3] = {work((void *)(long)argc)};
        for (int i = 1; i < 3; i++)
            pthread_create(&thread, 0, work, (void *)1), pthread_join(thread, &results[i]);
        return (long)results[0] + (long)results[1] + (long)results[2];
    }";

#[test]
fn either_half_may_be_built_by_cc_or_be_a_shared_library() {
    let shop = Workshop::default();
    shop.write("library.c", LIBRARY);
    shop.write("client.c", CLIENT);
    for optimize in LEVELS {
        compile(&shop, "library.o", &Aot::new().optimize(optimize), LIBRARY);
        compile(&shop, "client.o", &Aot::new().optimize(optimize), CLIENT);
        shop.write("client.s", Aot::new().assembly(whale::from_c(CLIENT).unwrap()).unwrap());
        shop.cc("-shared library.o -Wl,--fatal-warnings,-z,defs,-z,text -o ours.so");
        shop.cc("-shared -fPIC library.c -o theirs.so");
        for halves in [
            "client.o library.c",
            "client.s library.o",
            "client.c library.o",
            "client.o ./theirs.so",
            "client.c ./ours.so",
            "client.o ./ours.so",
            "client.o library.o -static",
            "client.o library.o",
        ] {
            shop.cc(&format!("{halves} -Wl,--fatal-warnings -o both"));
            assert_eq!(shop.shell("./both").status, 18, "{halves}");
        }
        assert!(shop.shell("./both past its").err.contains("outside its allocation"));
    }
}
