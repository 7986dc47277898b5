// A local with many constants is copied from read-only storage, each time its declaration is reached.
#define EIGHT(n) n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7
#define MANY EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24), EIGHT(32)

// run: fresh 39 => i32 80
// run: fresh 43 => i32 2
int fresh(int at) {
    int sum = 0;
    for (int turn = 0; turn < 2; turn++) {
        int table[44] = {MANY};
        sum += ++table[at]; // run: fresh 44 => trap: pointer range is outside its allocation
    }
    return sum;
}

// run: mixed => i32 1
int mixed(void) {
    struct { char name[6]; int low : 3, high : 9; double scale; short items[40]; void *none; } it =
        {"table", -2, 200, 1.0 / 4, {MANY, [1] = -7}, 0};
    return it.name[4] == 'e' && it.low == -2 && it.high == 200 && it.scale == 0.25 && it.items[1] == -7 &&
           it.items[39] == 39 && !it.none && ((long[]){MANY})[17] == 17;
}

// run: not_constant 5 => i32 44
int not_constant(int last) {
    int table[] = {MANY, last++};
    return table[39] + table[40] + last - 6;
}
