// What was loaded outlasts loops and calls only if those cannot change it.
#include <setjmp.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

struct list { int *items; int count, total; };

APART static int search(struct list *list, int *other, int wanted) {
    int at = list->count;
    do {
        if (list->items[--at] == wanted) break; // run: searched 0 9 => trap: pointer range is outside its allocation
        list->total += list->count;
        if (other) ++*other;
    } while (list->total < 100);
    return list->total;
}

// run: searched 0 1 => i32 6
// run: searched 1 1 => i32 7
int searched(int is_changed, int wanted) {
    int items[] = {1, 2, 3};
    struct list list = {items, 3, 0};
    return search(&list, is_changed ? &list.count : 0, wanted);
}

APART static int count_up(struct list *list, int turns) {
    int sum = list->count;
    for (;;) {
        sum += list->items[0]; // run: first_in_turn 0 => trap: uninitialized*
        sum += list->count;
        list->total = sum;
        if (--turns == 0) return sum;
        list->count++;
    }
}

// run: first_in_turn 1 => i32 22
int first_in_turn(int is_set) {
    struct list *list = malloc(sizeof *list);
    int five = 5;
    list->count = 1;
    if (is_set) list->items = &five;
    return count_up(list, 3);
}

APART static int peek(int *cell) { return *cell; }
APART static int poke(int *cell, int depth) { return depth ? poke(cell, depth - 1) + peek(cell) : ++*cell; }

APART static int around_calls(int *cell, int *other) {
    int sum = *cell + peek(other);
    sum += *cell;
    sum += poke(other, 1);
    return sum + *cell;
}

// run: across_calls => i32 9
int across_calls(void) {
    int one = 1;
    return around_calls(&one, &one);
}

static jmp_buf back;

APART static int free_and_leave(int *cell, int does) {
    if (does) {
        free(cell);
        longjmp(back, 1);
    }
    return 1;
}

APART static int after_a_jump(int *cell, int does, int changed) {
    int first = *cell, kept = changed;
    if (setjmp(back)) return does == 2 ? 10 * kept + changed : *cell; // run: jumps 1 => trap: allocation lifetime has ended
    changed = 7;
    return first + free_and_leave(cell, does) + *cell;
}

// run: jumps 0 => i32 1
// run: jumps 2 => i32 37
int jumps(int does) { return after_a_jump(calloc(1, sizeof(int)), does, 3); }

// run: history 1 3 => i32 44
// run: history 3 3 => trap: uninitialized*
// run: history 4 3 => trap: pointer range is outside its allocation
int history(int at, int turns) {
    int latest[4], sum = 0;
    latest[0] = latest[1] = latest[2] = 1;
    for (int turn = 0; turn < turns; turn++) {
        latest[2] = latest[1];
        latest[1] = latest[0];
        latest[0] += latest[at] + latest[2];
        sum += latest[0];
    }
    return sum + latest[0];
}

// run: regained 1 => i32 5
int regained(int at) {
    int cells[2] = {1, 2};
    *(int *)((char *)0 + ((char *)(cells + at) - (char *)0)) = 5;
    return cells[1];
}

// run: distances -3 => i64 -333
// run: distances 2 => i64 222
long distances(int by) {
    long words[8];
    short halves[8];
    char triples[8][3];
    return 100 * (words + 4 + by - (words + 4)) + 10 * (halves + 4 + by - (halves + 4)) + (triples + 4 + by - (triples + 4));
}
