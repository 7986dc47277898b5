// Variable-length arrays as locals, parameters and pointees.
// exits: 0
#include <assert.h>
#include <stdlib.h>

static long trace(int n, long matrix[n][n]);

static long trace(int n, long matrix[n][n]) {
    long sum = 0;
    for (int i = 0; i < n; i++) sum += matrix[i][i];
    assert(sizeof *matrix == n * sizeof(long) && &matrix[n] - matrix == n);
    return sum;
}

int main(void) {
    int n = 3;
    long local[n][n], (*heap)[n] = malloc(n * sizeof *heap);
    typedef char row[n++];
    assert(sizeof local == 72 && sizeof(row) == 3 && sizeof(int[n][2]) == 32);
    for (int i = 0; i < 9; i++) local[i / 3][i % 3] = heap[i / 3][i % 3] = i;
    assert(trace(3, local) == 12 && trace(3, heap) == 12 && (*(long (*)[n - 1][n - 1])heap)[2][1] == 7);
    free(heap);

    // Together these would be far more than a stack holds.
    long sum = 0;
    for (int turn = 0; turn < 20000; turn++) {
        char first[50000 + turn % 7], second[n];
        first[49999] = second[3] = 1;
        if (turn % 2) continue;
        sum += first[49999] + second[3];
    }
    int turns = 0;
again:;
    char buffer[50000 + n];
    buffer[0] = 1;
    if (++turns < 20000) goto again;
    assert(sum == 20000 && buffer[0] == 1);
    return 0;
}
