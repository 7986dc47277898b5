// n = 2000000
// A search tree whose nodes hold their keys, which the C library compares.
#include <stdlib.h>
#include <string.h>

struct node {
    char word[8];
    int count;
    struct node *before, *after;
};

struct node *root;

static void count(const char *word) {
    struct node **link = &root;
    while (*link) {
        int order = strcmp(word, (*link)->word);
        if (order == 0) {
            (*link)->count++;
            return;
        }
        link = order < 0 ? &(*link)->before : &(*link)->after;
    }
    *link = calloc(1, sizeof **link);
    strcpy((*link)->word, word);
}

static long drain(struct node *node, long depth) {
    if (!node) return 0;
    long total = node->count * depth + drain(node->before, depth + 1) + drain(node->after, depth + 1);
    free(node);
    return total;
}

long run(long n) {
    unsigned state = 5;
    for (long i = 0; i < n; i++) {
        char word[4];
        for (int at = 0; at < 3; at++) word[at] = 'a' + ((state = state * 1664525u + 1013904223u) >> 24) % 20;
        word[3] = 0;
        count(word);
    }
    return drain(root, 1);
}
