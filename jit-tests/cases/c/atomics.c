#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define SHOW(x) printf("%s = %lld\n", #x, (long long)(x))
#define EACH_OPERATION(type)                                     \
    do {                                                         \
        type n = 100, expected = 1;                              \
        SHOW(__atomic_fetch_add(&n, 100, __ATOMIC_RELAXED));     \
        SHOW(__atomic_sub_fetch(&n, 207, __ATOMIC_ACQUIRE));     \
        SHOW(__atomic_nand_fetch(&n, 0x35, __ATOMIC_RELEASE));   \
        SHOW(__sync_fetch_and_or(&n, 3));                        \
        SHOW(__sync_xor_and_fetch(&n, 0x71));                    \
        SHOW(__sync_and_and_fetch(&n, 0x7e));                    \
        SHOW(__atomic_exchange_n(&n, 9, __ATOMIC_ACQ_REL));      \
        SHOW(__atomic_compare_exchange_n(&n, &expected, 2, 0, 5, 5)); \
        SHOW(__atomic_compare_exchange_n(&n, &expected, -2, 0, 5, 5)); \
        SHOW(__sync_val_compare_and_swap(&n, 1, 4));             \
        SHOW(__sync_bool_compare_and_swap(&n, -2, 4));           \
        __sync_lock_release(&n);                                 \
        SHOW(n + expected);                                      \
    } while (0)

struct padded { char tag; int count; };
struct holder { char first; _Atomic struct { char bytes[4]; } word; };

static int twice(int n) { return 2 * n; }
static int thrice(int n) { return 3 * n; }

static void operators(_Atomic int parameter) {
    _Atomic short small = 32767;
    atomic_bool truth = 0;
    _Atomic(unsigned long) list[2] = {1};
    SHOW(small++);
    SHOW(--small);
    SHOW(small /= 3);
    SHOW(small *= -7);
    SHOW(list[0] <<= 40);
    SHOW(list[1] = parameter |= 8);
    SHOW(truth += 2);
    SHOW(truth--);
    SHOW(truth--);
    SHOW(_Generic(small + 0L, long: 1, default: 0));
}

static void pointers(void) {
    int *block = calloc(4, sizeof *block), *expected = NULL;
    _Atomic(int *) cursor = block;
    *cursor++ = 1;
    *(cursor += 2) = 4;
    *__atomic_sub_fetch(&cursor, sizeof(int), __ATOMIC_SEQ_CST) = 3;
    SHOW(atomic_compare_exchange_strong(&cursor, &expected, block));
    SHOW(*expected);
    SHOW(atomic_compare_exchange_strong(&cursor, &expected, block - 100));
    SHOW(atomic_exchange(&cursor, block)[103]);
    SHOW(*(char *)__sync_or_and_fetch((int **)&cursor, 4));
    int (*_Atomic function)(int) = twice;
    SHOW(atomic_exchange(&function, thrice)(5) + function(7));
    free(block);
}

static void records(void) {
    struct padded first, second;
    first.tag = 1, first.count = 2, second.tag = 3, second.count = 4;
    _Atomic struct padded shared = first;
    first = atomic_exchange(&shared, second);
    SHOW(first.count);
    second = shared;
    SHOW(second.count);
    SHOW((shared = first).tag);
    atomic_flag flag = ATOMIC_FLAG_INIT;
    SHOW(atomic_flag_test_and_set(&flag));
    SHOW(atomic_flag_test_and_set(&flag));
    atomic_flag_clear(&flag);
    SHOW(atomic_flag_test_and_set(&flag));
    SHOW(sizeof(struct holder));
    SHOW(atomic_is_lock_free(&shared));
}

int main(void) {
    EACH_OPERATION(signed char);
    EACH_OPERATION(unsigned short);
    EACH_OPERATION(int);
    EACH_OPERATION(unsigned long);
    operators(3);
    pointers();
    records();
    int *fresh = malloc(sizeof *fresh);
    __sync_lock_test_and_set(fresh, 6);
    SHOW(*fresh);
    free(fresh);
}
