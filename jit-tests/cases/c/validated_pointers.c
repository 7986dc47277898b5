// What another thread may do between the two loads of a hazard pointer: the block is replaced by one at its address.
// prints: 2 3 4 5
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static _Atomic(int *) cell;

static void replace(int value) {
    free(atomic_exchange(&cell, NULL));
    int *new = malloc(sizeof *new);
    *new = value;
    cell = new;
}

static int direct(void) {
    int *first = cell;
    replace(2);
    return first == cell ? *first : *cell;
}

static void *load(void) {
    return atomic_load_explicit(&cell, memory_order_acquire);
}

static int wrapped(void) {
    int *first = load();
    replace(3);
    int *second = load();
    return second != first ? *second : *first;
}

static int passed(int *first) {
    replace(4);
    return first == load() ? *first : *cell;
}

static int is_current(int *guarded) {
    return guarded == cell;
}

static int in_a_helper(void) {
    int *first = cell;
    replace(5);
    return is_current(first) ? *first : *cell;
}

int main(void) {
    replace(1);
    printf("%d ", direct());
    printf("%d ", wrapped());
    printf("%d ", passed(cell));
    printf("%d\n", in_a_helper());
}
