// Sorts so many strings, each a heap block. Prints a hash of their order, and the seconds that `qsort` took.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int compare(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int count, char **words) {
    long len = atol(words[1]);
    char **texts = malloc(len * sizeof *texts);
    unsigned long seed = 1, hash = 0;
    for (long i = 0; i < len; i++) {
        char text[24];
        int letters = 8 + i % 13;
        for (int at = 0; at < letters; at++) {
            seed = seed * 6364136223846793005 + 1442695040888963407;
            text[at] = 'a' + (seed >> 33) % 26;
        }
        text[letters] = 0;
        texts[i] = strdup(text);
    }
    double start = now();
    qsort(texts, len, sizeof *texts, compare);
    double seconds = now() - start;
    for (long i = 0; i < len; i++)
        for (char *letter = texts[i]; *letter; letter++) hash = hash * 31 + *letter;
    printf("%lu %f", hash, seconds);
}
