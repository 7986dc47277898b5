// A loop reads a pointer's limits before its first turn, and so before the pointer is found to have no value.

// run: never 0 => i32 0
int never(int n) {
    int *p, sum = 0;
    for (int i = 0; i < n; i++) sum += p[i]; // run: never 8 => trap: uninitialized byte at allocation offset 0
    return sum;
}

// run: maybe 1 8 => i32 3
int maybe(int set, int n) {
    int items[8] = {1, 2}, *p, sum = 0;
    if (set) p = items;
    for (int i = 0; i < n; i++) sum += p[i]; // run: maybe 0 8 => trap: uninitialized byte at allocation offset 0
    return sum;
}

// run: again 1 8 => i32 3
int again(int turns, int n) {
    int items[8] = {1, 2}, sum = 0;
    for (int turn = 0; turn < turns; turn++) {
        int *p;
        if (turn == 0) p = items;
        for (int i = 0; i < n; i++) sum += p[i]; // run: again 2 8 => trap: uninitialized byte at allocation offset 0
    }
    return sum;
}

// run: member 1 8 => i32 3
int member(int set, int n) {
    struct { int *p; } slice;
    int items[8] = {1, 2}, sum = 0;
    if (set) slice.p = items;
    for (int i = 0; i < n; i++) sum += slice.p[i]; // run: member 0 8 => trap: uninitialized byte at allocation offset 0
    return sum;
}
