//! What fits the stack under gcc fits under us.

use cases::{LEVELS, Workshop};
use whale::Aot;

use crate::compile;

/// gcc's frames take 7.3 MB.
const DEEP: &str = "#include <pthread.h>\n#include <sys/resource.h>
    long down(long *a, long *b, long *c, long n) { return n ? down(b, c, a, n - 1) * *a + *b + *c : 0; }
    void *work(void *depth) { long one = 1; return (void *)down(&one, &one, &one, (long)depth); }
    int main(int count, char **words) {
        pthread_t thread; void *result; struct rlimit limit;
        pthread_create(&thread, 0, work, (void *)150000), pthread_join(thread, &result);
        int differs = result != work((void *)(count > 1 ? -1L : 150000));
        return differs || getrlimit(RLIMIT_STACK, &limit) || limit.rlim_cur != 8 << 20;
    }";

#[test]
fn deep_recursion_fits_and_endless_recursion_traps() {
    let shop = Workshop::default();
    shop.write("deep.c", DEEP);
    shop.cc("deep.c -o peer");
    shop.shell("ulimit -Ss 8192; ./peer").success();
    for optimize in LEVELS {
        compile(&shop, "deep.o", &Aot::new().optimize(optimize), DEEP);
        shop.cc("deep.o -o deep");
        shop.shell("ulimit -Ss 8192; ./deep").success();
        assert!(shop.shell("ulimit -Ss 8192; ./deep endless").err.contains("stack overflow"));
    }
}
