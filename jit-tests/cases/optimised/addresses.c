// A pointer that is only compared is loaded as a number, and traps as before.
#include <stdlib.h>

struct range { char *start, *end; };

static struct range *make(int fields) {
    struct range *range = malloc(sizeof *range);
    if (fields > 0) range->start = malloc(12);
    if (fields > 1) range->end = range->start + 12;
    if (fields > 2) free(range);
    return range;
}

// run: length 2 => i64 12
long length(int fields) {
    struct range *volatile range = make(fields);
    if (!range->start) return -1; // run: length 3 => trap: allocation lifetime has ended
    return range->end - range->start; // run: length 1 => trap: uninitialized byte at allocation offset 8
}
