// A prefetch takes any pointer, and changes nothing.
// prints: 4950
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) static int sum(const int *items, int count) {
    int total = 0;
    for (int i = 0; i < count; i++) {
        __builtin_prefetch(items + i + (1L << 40), 0, 3);
        __builtin_prefetch(items + i + 8);
        total += items[i];
    }
    return total;
}

int main(void) {
    int *items = malloc(100 * sizeof *items), *freed = malloc(1 << 24);
    free(freed);
    for (int i = 0; i < 100; i++) items[i] = i;
    __builtin_prefetch(freed);
    __builtin_prefetch(NULL);
    __builtin_prefetch(stdout, 1);
    printf("%d\n", sum(items, 100));
    free(items);
}
