// What programs do with pointers, and that must not trap.
// exits: 0
#include <assert.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

struct link { struct link *next; };
struct item { long key; struct link link; char name[]; };

static int add(int a, int b) { return a + b; }
static int (*choose(int which))(int, int) { return which ? add : NULL; }

static long sum(const int *start, size_t count) {
    const int *end = start + count;
    long total = end - start;
    for (const int *at = start; at < end; at++) total += *at;
    return total;
}

int main(void) {
    int cells[2][3] = {{1, 2, 3}, {4, 5, 6}}, *none = NULL;
    assert(sum(NULL, 0) == 0 && sum(cells[1], 3) == 18 && &*none == NULL && &none[0] == NULL);
    assert(1[cells][-1 + 2] == 5 && (&cells[1][2])[(size_t)-1] == 5 && (void *)(&cells + 1) != (void *)cells);
    assert((size_t)&((struct item *)0)->link == 8 && offsetof(struct item, name[2]) == 18);

    struct item *item = malloc(sizeof *item + 2);
    item->key = 7;
    item->name[1] = 'x';
    struct link *link = &item->link;
    assert(((struct item *)((char *)link - offsetof(struct item, link)))->key == 7);

    uintptr_t tagged = (uintptr_t)item | 1;
    assert(((struct item *)(tagged & ~(uintptr_t)1))->name[1] == 'x');
    struct item *copied;
    for (size_t i = 0; i < sizeof item; i++) ((char *)&copied)[i] = ((char *)&item)[i];
    assert(copied->key == 7 && (char *)((void *)item + 8) == (char *)link);
    free(item);

    void (*erased)(void) = (void (*)(void))choose(1);
    void *as_data = (void *)add;
    assert(!choose(0) && choose(1) == &add && (***choose(1))(1, 2) == 3);
    assert(((int (*)(int, int))erased)(3, 4) == 7 && ((int (*)(int, int))as_data)(5, 6) == 11);

    _Alignas(64) char aligned[3];
    assert((uintptr_t)aligned % 64 == 0);
    return 0;
}
