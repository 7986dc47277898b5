// Loops that become straight code, sums in memory that stay in a register, and short loops over blocks of the heap.
#include <stdlib.h>

#define APART __attribute__((noinline))

// run: transposed 3 => i32 36
// run: transposed 2 => trap: pointer range is outside its allocation
int transposed(int rows) {
    int *from = calloc(rows, sizeof(int[3])), to[3][3], sum = 0;
    for (int i = 0; i < 3 * rows; i++) from[i] = i;
    for (int i = 0; i < 3; i++)
        for (int j = 2; j >= 0; j--) to[j][i] = from[3 * i + j];
    for (int i = 0; i < 9; i++) sum += to[i / 3][i % 3];
    return sum;
}

// run: first_above 10 => i32 2
// run: first_above 30 => trap: uninitialized byte at allocation offset 12
int first_above(int limit) {
    int items[4];
    for (int i = 0; i != 3; i++) items[i] = 10 * i;
    for (int i = 0; i < 4; i++)
        if (items[i] > limit) return i;
    return -1;
}

// run: past_the_end => trap: pointer range is outside its allocation
int past_the_end(void) {
    int items[4];
    for (int i = 0; i <= 4; i++) items[i] = i;
    return items[3];
}

APART static void add_up(double *sum, const double *items, double *copy, int count) {
    for (int i = 0; i < count; i++) {
        *sum += items[i];
        copy[i] = 1;
    }
}

static double *ones(int count) {
    double *items = malloc(count * sizeof *items);
    for (int i = 0; i < count; i++) items[i] = 1;
    return items;
}

// run: summed 0 => i32 41
// run: summed 1 => i32 61
// run: summed 2 => i32 20
// run: summed 3 => trap: uninitialized byte at allocation offset 0
int summed(int where) {
    double *items = ones(40), *copy = ones(40), *sums[] = {ones(1), items + 20, copy + 20, malloc(8)};
    add_up(sums[where], items, copy, 40);
    return *sums[where];
}

APART static int total(const int *items, int count) {
    int sum = 0;
    for (int i = 0; i < count; i++) sum += items[i];
    return sum;
}

// run: often 0 => i32 8000
// run: often 1 => trap: uninitialized byte at allocation offset 28
int often(int unsets) {
    int *items = malloc(8 * sizeof *items), *unset = malloc(sizeof *unset), sum = 0;
    for (int i = 0; i < 8; i++) items[i ^ 1] = 1;
    for (int turn = 0; turn < 1000; turn++) {
        if (unsets && turn == 999) items[7] = *unset;
        sum += total(items, 8);
    }
    return sum;
}
