// A loop works out the bounds of its allocations before its first turn. Each fault still traps on its own turn.
#include <stdlib.h>

#define APART __attribute__((noinline))

static const int steps[] = {1, 2, 3, 4, 5, 6, 7, 0, -1, 8};

// No count of turns tells which elements these reach.
APART static int hop(int *cells, const int *next, int at, int turns) {
    int sum = 0;
    for (; turns--; at = next[at & 7]) {
        sum += cells[at];
        cells[at ^ 1] = sum;
    }
    return sum;
}

APART static int *ones(int count) {
    int *cells = malloc(count * sizeof *cells);
    for (int i = 0; i < count; i++) cells[i] = 1;
    return cells;
}

// run: within 8 0 => i32 30
// run: within 7 0 => trap: pointer range is outside its allocation
// run: within 8 -1 => trap: pointer range is outside its allocation
// run: within 8 8 => trap: pointer range is outside its allocation
// run: within 8 -2147483648 => trap: pointer range is outside its allocation
// run: within 8 2147483647 => trap: pointer range is outside its allocation
int within(int count, int first) { return hop(ones(count), steps, first, 8); }

// run: freed_before 0 => i32 0
// run: freed_before 1 => trap: allocation lifetime has ended
int freed_before(int turns) {
    int *cells = ones(8);
    free(cells);
    return ones(8)[0] * hop(cells, steps, 0, turns);
}

// run: read_only 0 => i32 0
// run: read_only 1 => trap: pointer access permission denied
int read_only(int turns) { return hop((int *)steps, steps, 0, turns); }

// run: read_only_from_afar 0 => i32 0
// run: read_only_from_afar 2 => trap: pointer access permission denied
APART static void set_afar(char *bytes, const long *back, int turns) {
    for (int i = 0; i < turns; i++)
        for (int j = 0; j < turns; j++) (bytes + back[i * j % 2])[2000000000] = 1;
}

int read_only_from_afar(int turns) {
    set_afar((char *)steps, (long[]){-2000000000, -2000000000}, turns);
    return steps[0] - 1;
}

// run: null 0 => i32 0
// run: null 1 => trap: null pointer access
int null(int turns) { return hop(0, steps, 0, turns); }

// run: unset 1 => i32 1
// run: unset 3 => trap: uninitialized byte at allocation offset 8
int unset(int turns) {
    int *cells = malloc(32);
    cells[0] = 1;
    return hop(cells, steps, 0, turns);
}

// run: freed_within 9 => i32 8
// run: freed_within 7 => i32 8
// run: freed_within 3 => trap: allocation lifetime has ended
int freed_within(int last) {
    int *cells = ones(8), sum = 0, at = 0;
    do {
        for (int inner = at & 1; inner < 8; inner = steps[inner] * 9) {
            sum += cells[at] * cells[inner];
            if (sum) break;
        }
        if (at == last) free(cells);
    } while ((at = steps[at]));
    return sum;
}

// run: local_of_each_turn 0 => i32 16
// run: local_of_each_turn 1 => trap: allocation lifetime has ended
int local_of_each_turn(int looks_back) {
    int *outer = ones(8), *kept = outer, sum = 0, at = 0;
    do {
        int inner[8] = {1, 1};
        sum += hop(inner, steps, 0, 1) + outer[at] * outer[at ^ 1] * (looks_back ? kept[0] : 1);
        kept = inner;
    } while ((at = steps[at]));
    return sum;
}

struct pair { int first, second; };

// A field lies within its allocation, though the struct starts below that.
// run: below 1 => i32 8
// run: below 2 => trap: pointer range is outside its allocation
int below(int distance) {
    int *cells = ones(8), sum = 0, at = 0;
    do sum += ((struct pair *)(cells + at - distance))->second;
    while ((at = steps[at]));
    return sum;
}
