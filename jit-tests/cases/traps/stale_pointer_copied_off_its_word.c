// A small copy keeps the authority of a pointer that does not lie on a word of the copy.
#include <stdlib.h>
#include <string.h>

static _Alignas(8) char from[24], to[24];

int main(void) {
    int *block = calloc(1, sizeof *block);
    *(int **)(from + 8) = block;
    free(block);
    memmove(to + 4, from + 4, 16);
    return **(int **)(to + 8); // traps: allocation lifetime has ended
}
