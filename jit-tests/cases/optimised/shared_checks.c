// Checks share their work, and what they found outlasts calls. Each fault still traps where it happens.
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

struct record { int first, second, third; };

APART static struct record *record_of(int bytes, int set) {
    struct record *record = malloc(bytes);
    memset(record, 1, set);
    return record;
}

APART static int sum_of(const struct record *record) {
    int sum = record->first + 1; // run: fields 4 0 => trap: uninitialized*
    sum += record->second;       // run: fields 8 4 => trap: uninitialized*
    sum += record->third;        // run: fields 8 8 => trap: pointer range is outside its allocation
    return sum - 1;
}

// run: fields 12 12 => i32 50529027
int fields(int bytes, int set) { return sum_of(record_of(bytes, set)); }

APART static int spare(int *cell) { return *cell + 1; }

APART static int release(int *cell, int does) {
    if (does) free(cell);
    return 1;
}

APART static int pass_on(int *cell, int does) { return release(cell, does) + 1; }

APART static int around_calls(int *cell, int frees) {
    int sum = *cell + spare(cell);
    sum += *cell;
    sum += pass_on(cell, frees);
    return sum + *cell; // run: across_calls 1 => trap: allocation lifetime has ended
}

// run: across_calls 0 => i32 3
int across_calls(int frees) { return around_calls(calloc(1, sizeof(int)), frees); }

APART static void move_word(char *to, const char *from) {
    char word[8];
    memcpy(word, from, 8);
    memcpy(to, word, 8);
}

// run: through_a_local 3 => i32 0
// run: through_a_local 9 => trap: pointer range is outside its allocation
int through_a_local(int distance) {
    char text[16] = "0123456789abcde";
    move_word(text + distance, text);
    return strcmp(text, "01201234567bcde");
}

// run: pointer_at 8 => i32 7
// run: pointer_at 4 => trap: address 0x* does not satisfy alignment 8
int pointer_at(int offset) {
    int seven = 7, **cells = malloc(3 * sizeof *cells);
    cells[0] = cells[1] = cells[2] = &seven;
    return **(int **)((char *)cells + offset);
}

// run: trailing_zeros 0 => i32 6432
// run: trailing_zeros 40 => i32 303
// run: trailing_zeros 4294967296 => i32 3232
int trailing_zeros(unsigned long bits) {
    // The checks of this access give the function a cold way.
    int hundred = 100 * (record_of(12, 12)->first & 1);
    return hundred * __builtin_ctzl(bits) + __builtin_ctz(bits);
}
