// n = 3000
// Dynamic programming over rows that are allocated one by one.
#include <stdlib.h>

static int least(int a, int b) { return a < b ? a : b; }

static int distance(const char *a, const char *b, int n) {
    int **cost = malloc((n + 1) * sizeof *cost);
    for (int i = 0; i <= n; i++) {
        cost[i] = malloc((n + 1) * sizeof **cost);
        cost[i][0] = i;
    }
    for (int j = 0; j <= n; j++) cost[0][j] = j;
    for (int i = 1; i <= n; i++)
        for (int j = 1; j <= n; j++)
            cost[i][j] = least(least(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
    int result = cost[n][n];
    for (int i = 0; i <= n; i++) free(cost[i]);
    free(cost);
    return result;
}

long run(long n) {
    char *a = malloc(n), *b = malloc(n);
    unsigned state = 7;
    long total = 0;
    for (int round = 0; round < 8; round++) {
        for (long i = 0; i < n; i++) {
            state = state * 1103515245u + 12345u;
            a[i] = 'a' + (state >> 16) % 4;
            b[i] = 'a' + (state >> 24) % 4;
        }
        total += distance(a, b, n);
    }
    free(a);
    free(b);
    return total;
}
