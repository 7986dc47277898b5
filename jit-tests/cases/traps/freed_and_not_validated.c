#include <stdatomic.h>
#include <stdlib.h>

static _Atomic(int *) cell, other;

int main(void) {
    cell = calloc(1, sizeof(int));
    int *first = cell;
    free(first);
    other = calloc(1, sizeof(int));
    cell = NULL;
    if (first != cell)
        return *first; // traps: allocation lifetime has ended
}
