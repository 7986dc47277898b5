#include <stdio.h>
#include <stdlib.h>

// prints: kept until the end
// exits: 3
static char *note;

static void last(void) { puts(note); }

int main(void) {
    note = malloc(32);
    snprintf(note, 32, "kept until %s", "the end");
    atexit(last);
    return 3;
}
