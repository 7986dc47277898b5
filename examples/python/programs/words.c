// words.py, as a C programmer would write it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORDS = 5000, SLOTS = 1 << 14 };

static struct entry { char *word; long count; } table[SLOTS];
static long seed = 1, distinct;

static long draw(long bound) {
    seed = (seed * 1103515245 + 12345) % 2147483648;
    return (seed >> 8) % bound;
}

static struct entry *find(const char *word) {
    unsigned long hash = 0;
    for (const char *at = word; *at; at++) hash = (hash ^ *at) * 1099511628211;
    unsigned long slot = (hash ^ hash >> 32) % SLOTS;
    while (table[slot].word && strcmp(table[slot].word, word)) slot = (slot + 1) % SLOTS;
    return &table[slot];
}

static char *make_line(char **vocabulary) {
    char *line = malloc(12 * 10 + 1), *end = line;
    for (int index = 0; index < 12; index++) {
        end = stpcpy(end, vocabulary[draw(draw(WORDS) + 1)]);
        *end++ = index == 11 ? '.' : ' ';
    }
    *end = 0;
    return line;
}

static void count_words(const char *line) {
    for (const char *start = line, *end = line; *end; end++) {
        if (*end >= 'a' && *end <= 'z') continue;
        char *word = strndup(start, end - start);
        struct entry *entry = find(word);
        if (entry->count++) free(word);
        else entry->word = word, distinct++;
        start = end + 1;
    }
}

int main(void) {
    static char letters[WORDS][10], *vocabulary[WORDS];
    for (int index = 0; index < WORDS; index++) {
        vocabulary[index] = letters[index];
        for (int at = 0, size = 2 + draw(8); at < size; at++) letters[index][at] = 'a' + draw(26);
    }
    for (int index = 0; index < 150000; index++) {
        char *line = make_line(vocabulary);
        count_words(line);
        free(line);
    }
    struct entry *commonest = table;
    for (struct entry *entry = table; entry < table + SLOTS; entry++) {
        if (entry->count > commonest->count) commonest = entry;
    }
    printf("%ld words; the commonest is %s %ld\n", distinct, commonest->word, commonest->count);
}
