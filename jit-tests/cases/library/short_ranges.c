// Short copies, fills and comparisons at each length, at the ends of blocks and pages, and next to unset bytes.
// A function that must not trap gives the line that failed.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define EXPECT(holds) if (!(holds)) return __LINE__

// Keeps a length from the optimiser.
static size_t any(size_t len) { volatile size_t hidden = len; return hidden; }

static char *counting(size_t len) {
    char *block = malloc(len);
    for (size_t at = 0; at < len; at++) block[at] = at + 1;
    return block;
}

static char *with_hole(size_t len, size_t hole) {
    char *block = malloc(len);
    for (size_t at = 0; at < len; at++)
        if (at != hole) block[at] = at + 1;
    return block;
}

int copies(void) { // run: copies => i32 0
    for (size_t len = 0; len < 140; len++) {
        char *from = counting(len), *to = calloc(len + 2, 1), *both = counting(2 * len + 1);
        memcpy(to + 1, from, len);
        EXPECT(!to[0] && !to[len + 1] && !memcmp(to + 1, from, len));
        memset(to + 1, 7, len);
        for (size_t at = 0; at < len + 2; at++) EXPECT(to[at] == (at && at <= len ? 7 : 0));
        memcpy(both + len, both, len);
        memcpy(both, both + len, len);
        memmove(both + 1, both, len);
        EXPECT(!memcmp(both + 1, from, len));
        memmove(both, both + 1, len);
        EXPECT(!memcmp(both, from, len));
        free(from), free(to), free(both);
    }
    memcpy(NULL, NULL, any(0));
    return memcmp(NULL, NULL, any(0));
}

int copied_pointers(void) { // run: copied_pointers => i32 0
    for (size_t count = 1; count < 6; count++)
        for (size_t at = 0; at < count; at++) {
            char **from = calloc(count, 8), **to = malloc(8 * count);
            from[at] = counting(1);
            memcpy(to, from, 8 * count);
            EXPECT(*to[at] == 1);
        }
    return 0;
}

int comparisons(void) { // run: comparisons => i32 0
    for (size_t len = 1; len < 100; len++)
        for (size_t at = 0; at < len; at++) {
            char *left = counting(len), *right = with_hole(len, at + 1);
            right[at] = -1;
            EXPECT(memcmp(left, right, len) < 0 && memcmp(right, left, len) > 0 && !memcmp(left, right, at));
            EXPECT(strncmp(left, right, len + 9) < 0 && !strncmp(left, right, at) && memchr(right, -1, len) == right + at);
            right[at] = 0;
            EXPECT(strlen(right) == at && !strchr(right, -1) && strcmp(left, right) > 0 && !memchr(right, 0, at));
            free(left), free(right);
        }
    return 0;
}

int before_no_page(void) { // run: before_no_page => i32 0
    char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *end = page + 4096;
    EXPECT(!mprotect(end, 4096, PROT_NONE));
    for (size_t len = 1; len < 70; len++) {
        char *text = counting(len);
        text[len - 1] = 0;
        memcpy(end - len, text, len);
        EXPECT(!memcmp(end - len, text, len) && !strcmp(text, end - len) && strlen(end - len) == len - 1);
    }
    return munmap(page, 8192);
}

int copied_hole(int len, int hole) {
    char *to = counting(len);
    memcpy(to, with_hole(len, hole), len);
    // run: copied_hole 1 0 => trap: uninitialized byte at allocation offset 0
    // run: copied_hole 3 2 => trap: uninitialized byte at allocation offset 2
    // run: copied_hole 7 6 => trap: uninitialized byte at allocation offset 6
    // run: copied_hole 16 8 => trap: uninitialized byte at allocation offset 8
    // run: copied_hole 17 0 => trap: uninitialized byte at allocation offset 0
    // run: copied_hole 32 31 => trap: uninitialized byte at allocation offset 31
    return to[hole] + 1;
}

// run: compared_hole 16 15 => trap: uninitialized byte at allocation offset 15
// run: compared_hole 17 16 => trap: uninitialized byte at allocation offset 16
// run: compared_hole 99 64 => trap: uninitialized byte at allocation offset 64
// run: compared_hole 250 17 => trap: uninitialized byte at allocation offset 17
// run: compared_hole 250 249 => trap: uninitialized byte at allocation offset 249
int compared_hole(int len, int hole) { return memcmp(counting(len), with_hole(len, hole), len); }

int after_copy(void) { char *to = malloc(8); memcpy(to, counting(8), any(7)); return to[7] + 1; } // run: after_copy => trap: uninitialized byte at allocation offset 7
int long_source(void) { return !memcpy(malloc(9), counting(8), any(9)); } // run: long_source => trap: pointer range is outside its allocation
int long_target(void) { return !memcpy(malloc(2), counting(3), any(3)); } // run: long_target => trap: pointer range is outside its allocation
int early_target(void) { return !memmove(counting(9) - 1, counting(4), any(4)); } // run: early_target => trap: pointer range is outside its allocation
int literal_target(void) { return !memcpy("a", "b", any(1)); } // run: literal_target => trap: pointer access permission denied
int overlap_up(void) { char *it = counting(40); return !memcpy(it + 19, it, any(20)); } // run: overlap_up => trap: overlapping memcpy ranges
int overlap_down(void) { char *it = counting(40); return !memcpy(it, it + 4, any(5)); } // run: overlap_down => trap: overlapping memcpy ranges
int long_comparison(void) { return memcmp("abcd", counting(3), any(4)); } // run: long_comparison => trap: pointer range is outside its allocation
int endless_comparison(void) { return memcmp("a", "b", any(-1)); } // run: endless_comparison => trap: pointer range is outside its allocation
int at_the_end(void) { return strlen(counting(4) + 4); } // run: at_the_end => trap: pointer range is outside its allocation

int reused(int size) {
    free(counting(size));
    char *block = realloc(NULL, size);
    // run: reused 1 => trap: uninitialized byte at allocation offset 0
    // run: reused 56 => trap: uninitialized byte at allocation offset 55
    // run: reused 120 => trap: uninitialized byte at allocation offset 119
    // run: reused 121 => trap: uninitialized byte at allocation offset 120
    return block[size - 1] + 1;
}

int pointer_after_comparison(void) { // run: pointer_after_comparison => i32 0
    char **cells = (char **)counting(4000);
    EXPECT(!memcmp(cells, counting(4000), any(4000)));
    cells[300] = counting(1);
    char **twins = memcpy(malloc(4000), cells, any(4000));
    return *twins[300] - 1;
}

int hole_after_comparison(void) {
    char *block = counting(4000);
    EXPECT(!memcmp(block, counting(4000), any(4000)));
    memcpy(block + 9, malloc(1), any(1));
    return memcmp(block, counting(4000), any(4000)); // run: hole_after_comparison => trap: uninitialized byte at allocation offset 9
}
