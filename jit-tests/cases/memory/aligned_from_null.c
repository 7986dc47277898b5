#include <stdlib.h>

#define ORIGIN(base) (sizeof(long) < sizeof(void *) ? (base) : (char *)0)
#define ALIGNED(base, at) (ORIGIN(base) + (((at) - ORIGIN(base) + 7) & ~7))

// run: aligned => i32 9
int aligned(void) {
    char *block = calloc(1, 32), *next = ALIGNED(block, block + 3);
    *next = 1;
    return block[8] + (next - block);
}
