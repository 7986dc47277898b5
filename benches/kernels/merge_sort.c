// n = 1500000
// Recursion over arrays, with indices that depend on the data.
#include <stdlib.h>

static void sort(int *items, int *spare, int count) {
    if (count < 2) return;
    int half = count / 2, left = 0, right = half, out = 0;
    sort(items, spare, half);
    sort(items + half, spare, count - half);
    while (left < half && right < count) spare[out++] = items[left] <= items[right] ? items[left++] : items[right++];
    while (left < half) spare[out++] = items[left++];
    for (int at = 0; at < out; at++) items[at] = spare[at];
}

long run(long n) {
    int *items = malloc(n * sizeof *items), *spare = malloc(n * sizeof *spare);
    unsigned state = 11;
    for (long i = 0; i < n; i++) items[i] = (state = state * 1664525u + 1013904223u) >> 3;
    sort(items, spare, n);
    long digest = 0;
    for (long i = 0; i < n; i += 997) digest = (digest * 31 + items[i]) % 1000000007;
    free(items);
    free(spare);
    return digest;
}
