// A search tree of ordinary pointers, in an arena. The argument is "malloc" or "mmap".
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { NODES = 20000 };

struct node { struct node *left, *right; unsigned key; };

static long depths(struct node *node, long depth) {
    return node ? depth + depths(node->left, depth + 1) + depths(node->right, depth + 1) : 0;
}

int main(int count, char **arguments) {
    if (count != 2) return 2;
    size_t size = NODES * sizeof(struct node);
    struct node *arena = strcmp(arguments[1], "mmap") ? malloc(size) : mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unsigned seed = 1;
    long total = 0;
    for (int turn = 0; turn < 100; turn++) {
        struct node *root = NULL;
        for (struct node *new = arena; new < arena + NODES; new++) {
            struct node **place = &root;
            seed = seed * 1664525 + 1013904223;
            while (*place) place = seed < (*place)->key ? &(*place)->left : &(*place)->right;
            new->left = new->right = NULL, new->key = seed, *place = new;
        }
        total += depths(root, 0);
    }
    printf("%ld\n", total);
}
