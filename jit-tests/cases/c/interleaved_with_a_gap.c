// Stores to neighbouring elements set only the bytes that they do write.
#include <stdlib.h>

__attribute__((noinline)) static void three_of_four(char *to, int n) {
    for (int i = 0; i < n; i++)
        to[4 * i] = to[4 * i + 1] = to[4 * i + 2] = 1;
}

__attribute__((noinline)) static void sometimes(char *to, int n) {
    for (int i = 0; i < n; i++) {
        to[2 * i] = 1;
        if (i != 50)
            to[2 * i + 1] = 2;
    }
}

__attribute__((noinline)) static void from_the_other(char *to, int n) {
    for (int i = 0; i < n; i++)
        to[2 * i] = to[2 * i + 1] + 1; // run: read_first => trap: uninitialized byte at allocation offset 1
}

union pair { struct { short low, high; }; int whole; };

__attribute__((noinline)) static int under_a_wider_store(union pair *pairs, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) {
        pairs[i].low = i;
        sum += pairs[i].high; // run: overlaid => trap: uninitialized byte at allocation offset 2
        pairs[i].whole = i;
    }
    return sum;
}

int gap(void) { char *block = malloc(400); three_of_four(block, 100); return block[203] + 1; } // run: gap => trap: uninitialized byte at allocation offset 203
int skipped(void) { char *block = malloc(200); sometimes(block, 100); return block[101] + 1; } // run: skipped => trap: uninitialized byte at allocation offset 101
int read_first(void) { from_the_other(malloc(200), 100); return 0; }
int overlaid(void) { return under_a_wider_store(malloc(400), 100); }
