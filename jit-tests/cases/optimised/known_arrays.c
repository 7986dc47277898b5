// Arrays whose size is known are checked by their index, and locals stay known while others end.
// run: field 0 => i32 0
// run: field 9 => i32 0
// run: shifted 3 => i32 0
// run: shifted 12 => i32 0
// run: shifted 2 => trap: pointer range is outside its allocation
// run: shifted 13 => trap: pointer range is outside its allocation
// run: shifted -2147483648 => trap: pointer range is outside its allocation
// run: field -1 => trap: pointer range is outside its allocation
// run: field 10 => trap: pointer range is outside its allocation
// run: field 1431655766 => trap: pointer range is outside its allocation
// run: outlasts 3 => i32 6
// run: outlived 0 => i32 1
// run: outlived 1 => trap: allocation lifetime has ended
// run: declared_once 2 => i32 3
// run: declared_again 0 => i32 1
// run: declared_again 1 => trap: uninitialized byte at allocation offset 0
static struct { int a, b, c; } rows[10];
static short halves[10];

int field(int i) { return rows[i].c++; }

int shifted(int i) { return (halves - 3)[i]++; }

__attribute__((noinline)) static int first(int *items) { return items[0]; }

int outlasts(int n) {
    int totals[4] = {0};
    for (int i = 1; i <= n; i++) {
        int inner[2] = {i, 0};
        totals[i & 3] = totals[(i - 1) & 3] + first(inner);
    }
    return totals[n & 3];
}

int outlived(int again) {
    int *kept, total;
    {
        int inner[2] = {1, 2};
        kept = inner;
        total = first(inner);
    }
    return again ? kept[again] : total;
}

int declared_once(int turns) {
    for (;;) {
        int count[2];
        count[0] = 0;
    again:
        count[0] = first(count) + 1;
        if (turns--) goto again;
        return count[0];
    }
}

int declared_again(int turns) {
    for (int is_first = 1;;) {
    again:;
        int count[2];
        if (is_first) count[0] = 1;
        is_first = 0;
        if (turns--) goto again;
        return first(count) + 0;
    }
}
