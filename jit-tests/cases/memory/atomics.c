// Atomic loads and stores are checked like any others, and keep a pointer's authority.
#include <stdlib.h>

// run: numbers 5 => i32 12
int numbers(int order) {
    static short shared;
    double real, source = 2.5, copy;
    __atomic_store_n(&shared, 7, __ATOMIC_RELEASE);
    __atomic_thread_fence(__ATOMIC_SEQ_CST), __atomic_signal_fence(order), __sync_synchronize();
    __atomic_store(&real, &source, __ATOMIC_RELAXED);
    __atomic_load(&real, &copy, __ATOMIC_ACQUIRE);
    return __atomic_load_n(&shared, order++) + 2 * copy + order - 6;
}

// run: pointers 1 => i32 0
int pointers(int at) {
    static int *shared;
    __atomic_store_n(&shared, calloc(2, sizeof(int)), __ATOMIC_SEQ_CST);
    return __atomic_load_n(&shared, __ATOMIC_CONSUME)[at]; // run: pointers 2 => trap: pointer range is outside its allocation
}

int unset(void) {
    int cell;
    return __atomic_load_n(&cell, __ATOMIC_RELAXED); // run: unset => trap: uninitialized byte at allocation offset 0
}
