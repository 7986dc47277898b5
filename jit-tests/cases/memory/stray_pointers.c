// A pointer may leave its object and come back; only the access is checked.
#include <stdlib.h>

struct node { long key; struct node *next; };

static int table[4] = {10, 20, 30, 40};
static int *one_based = table - 1;

// run: initialised 1 => i32 10
int initialised(int at) {
    return one_based[at]; // run: initialised 0 => trap: pointer range is outside its allocation
}

// run: far_and_back 100000 100003 => i32 4
// run: far_and_back -100000 -99999 => i32 2
// run: far_and_back 7 6 => trap: pointer range is outside its allocation
int far_and_back(long away, long back) {
    int cells[4] = {1, 2, 3, 4}, **kept = malloc(sizeof *kept);
    *kept = cells - away;
    return (*kept)[back]; // run: far_and_back 7 11 => trap: pointer range is outside its allocation
}

// run: two_objects => i32 1
int two_objects(void) {
    char one[8], other[8];
    return (one < other) != (other < one) && one - other == -(other - one);
}

// run: rebased => i32 7
int rebased(void) {
    int *old = calloc(4, sizeof *old), *cursor = old + 2;
    *cursor = 7;
    int *grown = realloc(old, 4096);
    return grown[cursor - old];
}

// run: null_moved 3 => i64 3
long null_moved(int count) {
    int *start = 0;
    return start + count - start;
}

int member_of_null(void) {
    struct node *node = 0;
    return node->next != 0; // run: member_of_null => trap: null pointer access
}

// run: added_to_null => i32 5
int added_to_null(void) {
    char five = 5;
    long number = &five - (char *)0;
    return ((char *)0)[number];
}
