// Loads from read-only storage at constant offsets.
#include <stdio.h>
#include <string.h>

static const int shift = 6;
static const double ratio = -1.5;
static const struct { char tag; short pair[2]; const char *name; float scale; long rest[2]; } entry = {1, {-2, 3}, "name", 0.25f};
static int changing = 1;

int main(void) {
    unsigned across;
    memcpy(&across, (const char *)&entry + 1, sizeof across);
    changing += shift;
    printf("%d %g %d %d %s %g %ld ", shift, ratio, entry.tag, entry.pair[0], entry.name, entry.scale, entry.rest[1]);
    printf("%x %d %d\n", across, changing, "text"[3]);
}
