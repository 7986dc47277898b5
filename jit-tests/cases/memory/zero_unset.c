#include <stdlib.h>

__attribute__((no_sanitize("address", "memory"))) static int lenient(int *cell) { return *cell + 1; }

static int copied(int *cell) __attribute__((no_sanitize_memory));
static int copied(int *cell) { return cell[1] = cell[0]; }

// run: zeros => i32 1
int zeros(void) {
    int *cells = malloc(2 * sizeof *cells);
    return lenient(cells) + copied(cells) + cells[1];
}

// run: formerly_set => i32 2
__attribute__((no_sanitize_memory)) int formerly_set(void) {
    int sum = 0;
    for (int turn = 0; turn < 2; turn++) {
        int cells[2], scalar;
        sum += cells[turn & 0] + scalar + 1;
        cells[0] = scalar = 100;
    }
    return sum;
}

int still_unset(void) {
    int *cell = malloc(sizeof *cell);
    lenient(cell);
    return *cell; // run: still_unset => trap: uninitialized byte at allocation offset 0
}

// run: still_bounded => trap: pointer range is outside its allocation
int still_bounded(void) { return lenient(malloc(2)); }
