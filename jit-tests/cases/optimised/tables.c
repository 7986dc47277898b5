// A table's index is tested once, and whatever lies outside it takes the default.
#include <limits.h>
#include <stdio.h>

#define APART __attribute__((noinline))
#define CASES(first) \
    case first: return cells[0]; \
    case first + 1: return cells[1] * 3; \
    case first + 2: return cells[2] - 7; \
    case first + 4: return cells[0] ^ cells[2]; \
    case first + 5: return cells[1] << 4; \
    case first + 6: return -cells[2]; \
    case first + 7: return cells[0] + 90;

APART int plain(int key, const int *cells) {
    switch (key) { CASES(0) }
    return 1000;
}

APART int shifted(long key, const int *cells) {
    switch (key) { CASES(3) }
    return 1001;
}

APART int masked(unsigned key, const int *cells) {
    switch (key & 7) { CASES(0) }
    return 1002;
}

APART int masked_too_little(unsigned key, const int *cells) {
    switch (key & 8 ? key & 8 : key & 15) { CASES(0) }
    return 1003;
}

APART int tested(unsigned long key, const int *cells) {
    if (key < 8) switch ((unsigned)key) { CASES(0) }
    return 1004;
}

APART int tested_too_little(unsigned long key, const int *cells) {
    if (key > 8) return 1005;
    switch ((unsigned)key) { CASES(0) }
    return 1006;
}

APART int tested_on_entry(unsigned key, const int *cells) {
    if (key < 8)
        for (int turns = 0; turns < cells[0]; turns++, key += 9) switch (key) { CASES(0) }
    return 1007;
}

int main(void) {
    static const long keys[] = {LONG_MIN, INT_MIN, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11,
                                INT_MAX, 1L << 32, (1L << 32) + 4};
    int cells[] = {5, 11, 23};
    for (unsigned at = 0; at < sizeof keys / sizeof *keys; at++) {
        long key = keys[at];
        printf("%d %d %d %d ", plain(key, cells), shifted(key, cells), masked(key, cells), masked_too_little(key, cells));
        printf("%d %d %d\n", tested(key, cells), tested_too_little(key, cells), tested_on_entry(key, cells));
    }
}
