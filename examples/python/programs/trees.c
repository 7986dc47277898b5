// trees.py, as a C programmer would write it.
#include <stdio.h>
#include <stdlib.h>

struct tree { struct tree *left, *right; };

static struct tree *build(int depth) {
    struct tree *tree = malloc(sizeof *tree);
    tree->left = depth ? build(depth - 1) : NULL;
    tree->right = depth ? build(depth - 1) : NULL;
    return tree;
}

static long count(struct tree *tree) { return tree ? 1 + count(tree->left) + count(tree->right) : 0; }

static void drop(struct tree *tree) {
    if (tree) drop(tree->left), drop(tree->right), free(tree);
}

int main(void) {
    int deepest = 16;
    struct tree *lasting = build(deepest);
    for (int depth = 4; depth <= deepest; depth += 4) {
        long nodes = 0;
        for (int turn = 0; turn < 1 << (deepest - depth + 4); turn++) {
            struct tree *tree = build(depth);
            nodes += count(tree);
            drop(tree);
        }
        printf("depth %d nodes %ld\n", depth, nodes);
    }
    printf("lasting %ld\n", count(lasting));
    drop(lasting);
}
