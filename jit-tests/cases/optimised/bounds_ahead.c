// One test serves several accesses, and some addresses cannot lie too low. Each fault still traps where it happens.
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

APART static char *filled(int bytes, int set) { return memset(malloc(bytes), 1, set); }

APART static void spread(char *to, const char *from) {
    to[0] = from[0] + 1; // run: three_bytes 0 3 3 => trap: pointer range is outside its allocation
    to[1] = from[1] + 1; // run: three_bytes 2 3 1 => trap: uninitialized*
    to[2] = from[2] + 1; // run: three_bytes 2 3 3 => trap: pointer range is outside its allocation
}

// run: three_bytes 3 3 3 => i32 6
// run: three_bytes 3 2 2 => trap: pointer range is outside its allocation
int three_bytes(int room, int bytes, int set) {
    char *to = filled(room, 0);
    spread(to, filled(bytes, set));
    return to[0] + to[1] + to[2];
}

APART static void store_between(int *cells, int *other, int divisor) {
    cells[0] = divisor;
    cells[1] = 6 / *other; // run: stores_before_a_fault 8 0 => trap: division by zero
    cells[2] = 1;          // run: stores_before_a_fault 8 2 => trap: pointer range is outside its allocation
}

APART static void set_between(int *cells, int *other) {
    cells[0] = 1;
    cells[1] = *other + 1;
    cells[2] = 1; // run: sets_before_a_fault 8 => trap: pointer range is outside its allocation
}

// run: stores_before_a_fault 12 2 => i32 3
int stores_before_a_fault(int bytes, int divisor) {
    int *cells = (int *)filled(bytes, 0);
    store_between(cells, cells, divisor);
    return cells[1];
}

// run: sets_before_a_fault 12 => i32 2
int sets_before_a_fault(int bytes) {
    int *cells = (int *)filled(bytes, 0);
    set_between(cells, cells);
    return cells[1];
}

APART static int look_up(const short *table, const unsigned char *keys) {
    int sum = 0;
    for (; *keys; keys++) sum += table[*keys]; // run: biased_table 3 => trap: pointer range is outside its allocation
    return sum;
}

// run: biased_table 0 => i32 12
// run: biased_table 2 => i32 6
// run: biased_table -3 => trap: pointer range is outside its allocation
// run: biased_table 4611686018427387904 => trap: pointer range is outside its allocation
int biased_table(long bias) {
    short table[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return look_up(table - bias, (const unsigned char *)"\4\6\2");
}

APART static int length(const char *text, int skipped) {
    int turns = 0;
    while (turns < skipped || *text) text++, turns++;
    return turns;
}

// run: from_below 0 0 => i32 3
// run: from_below 5 5 => i32 8
// run: from_below 5 4 => trap: pointer range is outside its allocation
int from_below(int distance, int skipped) { return length(strdup("abc") - distance, skipped); }

APART static int first_and_other(const char *text, unsigned at) { return text[0] + text[at]; }

// run: indexed 2 => i32 2
// run: indexed 3 => trap: pointer range is outside its allocation
// run: indexed -1 => trap: pointer range is outside its allocation
int indexed(int at) { return first_and_other(filled(3, 3), at); }

static const int squares[4] = {0, 1, 4, 9};

// run: guarded 3 => i32 18
// run: guarded 4 => trap: pointer range is outside its allocation
// run: guarded -1 => trap: pointer range is outside its allocation
// run: guarded 5 => i32 0
int guarded(int at) { return (at < 4 ? squares[at] : 0) + ((unsigned)at <= 4 ? squares[(unsigned)at] : 0); }

// run: wrapped 4611686018427387906 => i32 4
// run: wrapped 4 => trap: pointer range is outside its allocation
int wrapped(unsigned long at) { return *(const int *)((const char *)squares + 4 * at); }

union cell { long number; int *pointer; };

APART static void number_again(union cell *cell, union cell *other, int *pointer) {
    cell->number = 1;
    other->pointer = pointer;
    cell->number = 2;
}

// run: number_after_pointer => i32 2
int number_after_pointer(void) {
    union cell cell, copy;
    int target = 0;
    number_again(&cell, &cell, &target);
    memcpy(&copy, &cell, 4);
    return *(int *)&copy;
}
