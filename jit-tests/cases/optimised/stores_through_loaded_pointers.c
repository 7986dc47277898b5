// A loop loads a pointer anew in each turn. Its stores through that pointer reach its loads through the same one.
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

struct table { long *bins; double *weights; int first; long *rows[2]; };
long *global;

APART static void add(struct table *t, int n) { for (int i = 0; i < n; i++) *t->bins += i; }
APART static void add_floats(struct table *t, int n) { for (int i = 0; i < n; i++) *t->weights += i; }
APART static void add_to_global(int n) { for (int i = 0; i < n; i++) *global += i; }
APART static void level(int n) { for (int i = 0; i < n; i++) global[i] -= global[0] - 1; }

APART static void count(struct table *t, int n) {
    for (int i = 0; i < n; i++) t->bins[0] += 1, t->bins[i] += 1000 + i;
}

APART static void weigh(struct table *t, int n) {
    for (int i = 0; i < n; i++) t->weights[2] += 1, t->weights[i] += 1000;
}

APART static void watch(struct table *t, long *seen, int n) {
    for (int i = 0; i < n; i++) seen[i] = t->bins[3], t->bins[i] = i + 7;
}

APART static void watch_row(struct table *t, long *seen, int n) {
    for (int i = 0; i < n; i++) seen[i] = t->rows[t->first][5], t->rows[t->first][i] = -i;
}

int main(void) {
    enum { N = 100 };
    long *seen = calloc(N, sizeof *seen);
    struct table t = {global = calloc(N, sizeof(long)), calloc(N, sizeof(double)), 1, {0, global}};
    for (int step = 0; step < 8; step++) {
        switch (step) {
        case 0: add(&t, N); break;
        case 1: add_floats(&t, N); break;
        case 2: add_to_global(N); break;
        case 3: count(&t, N); break;
        case 4: level(N); break;
        case 5: weigh(&t, N); break;
        case 6: watch(&t, seen, N); break;
        case 7: watch_row(&t, seen, N); break;
        }
        printf("%ld %ld %g %g %ld\n", global[0], global[50], t.weights[0], t.weights[2], seen[50]);
    }
}
