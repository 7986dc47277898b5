// Loads after a join, small structs by value, and tests of a local's address.
#include <stdio.h>

struct pair { int set, unset; };

static __attribute__((noinline)) int joined(int *p, int *q, int which) {
    int before = *p;
    if (which == 1) *q = 7;
    else if (which == 2) *p = 9;
    return before * 100 + *p;
}

static void give(int *out) { if (out) *out = 5; }

__attribute__((no_sanitize("memory"))) static int moved(int x) {
    struct pair first, second;
    first.set = x;
    second = first;
    return second.set + (second.unset & 0);
}

int main(void) {
    for (int which = 0; which < 3; which++) {
        int a = 1, b = 2, given;
        give(&given), give(0);
        printf("%d ", joined(&a, &b, which));
        printf("%d %d\n", joined(&a, &a, which), moved(given));
    }
}
