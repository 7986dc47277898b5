// n = 6000000
// Open addressing, with the table's arrays behind a struct.
#include <stdint.h>
#include <stdlib.h>

struct slot {
    uint64_t key;
    uint32_t count;
};

struct table {
    struct slot *slots;
    size_t mask, used;
};

static struct slot *find(struct table *table, uint64_t key) {
    size_t at = (key * 0x9e3779b97f4a7c15u >> 32) & table->mask;
    while (table->slots[at].key && table->slots[at].key != key) at = (at + 1) & table->mask;
    return &table->slots[at];
}

static void grow(struct table *table) {
    struct table old = *table;
    table->mask = old.mask * 2 + 1;
    table->slots = calloc(table->mask + 1, sizeof(struct slot));
    for (size_t at = 0; at <= old.mask; at++)
        if (old.slots[at].key) *find(table, old.slots[at].key) = old.slots[at];
    free(old.slots);
}

long run(long n) {
    struct table table = {calloc(16, sizeof(struct slot)), 15, 0};
    uint64_t state = 1;
    long repeats = 0;
    for (long i = 0; i < 4 * n; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        uint64_t key = (state >> 40) % 50000 + 1;
        struct slot *slot = find(&table, key);
        repeats += slot->count++ & 3;
        if (!slot->key) {
            slot->key = key;
            if (++table.used * 2 > table.mask) grow(&table);
        }
    }
    free(table.slots);
    return repeats;
}
