#include <stdlib.h>

int main(void) {
    int *count = malloc(sizeof *count);
    return __sync_fetch_and_add(count, 1); // traps: uninitialized*
}
