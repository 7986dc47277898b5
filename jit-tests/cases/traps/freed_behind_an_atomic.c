#include <stdatomic.h>
#include <stdlib.h>

static _Atomic(int *) shared;

int main(void) {
    int *expected = NULL, *block = calloc(1, sizeof *block);
    atomic_compare_exchange_strong(&shared, &expected, block);
    free(block);
    block = calloc(1, sizeof *block);
    return *atomic_exchange(&shared, block); // traps: allocation lifetime has ended
}
