// Addresses in large blocks and in mappings are remembered, but never past the end of either.
// prints: 4950 4950
// prints: 7
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { SIZE = 1 << 20 };
struct node { struct node *next; uintptr_t tagged; long value; };

static long walk(struct node *nodes) {
    long sum = 0;
    for (int at = 0; at < 100; at++) {
        nodes[at] = (struct node){0, (uintptr_t)&nodes[at] | 1, at};
        nodes[at].next = at ? &nodes[at - 1] : NULL;
    }
    for (struct node *node = &nodes[99]; node; node = node->next) sum += ((struct node *)(node->tagged - 1))->value;
    return sum;
}

int main(void) {
    struct node *block = malloc(SIZE), *mapped = mmap(0, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("%ld %ld\n", walk(block), walk(mapped));
    munmap(mapped, SIZE);

    // It is likely to lie where the mapping did, and its states must follow a store through a regained pointer.
    long *later = malloc(SIZE - 64);
    volatile uintptr_t address = (uintptr_t)later, old = (uintptr_t)block;
    *(long *)address = 7;
    printf("%ld\n", *later);
    free(block);
    return *(long *)old; // traps: *
}
