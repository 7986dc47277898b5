// C is given a `free` that ends the block for us too.
#define _GNU_SOURCE
#include <search.h>
#include <stdlib.h>
#include <string.h>

int main(void) {
    void *root = NULL;
    char *key = strdup("key");
    tsearch(key, &root, (int (*)(const void *, const void *))strcmp);
    tdestroy(root, free);
    return *key; // traps: allocation lifetime has ended
}
