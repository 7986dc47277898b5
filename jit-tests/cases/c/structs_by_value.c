// Structs of every register class as arguments, results and operands, also when partly written.
// exits: 0
#include <assert.h>
#include <stdlib.h>

struct bytes { char text[3]; };
struct mixed { float x, y; int count; };
struct span { int *start; long length; };
struct large { long values[5]; char *name; };
union either { double real; long whole; };

static struct bytes shifted(struct bytes it) { it.text[0]++; return it; }
static struct mixed swapped(struct mixed it) { return (struct mixed){it.y, it.x, it.count + 1}; }
static struct span rest(struct span it) { return (struct span){it.start + 1, it.length - 1}; }
static struct large renamed(struct large it, char *name) { it.name = name; return it; }
static long bits(union either it) { return it.whole; }
static long crowded(int a, int b, int c, int d, int e, struct span it, int f) { return a + e + *it.start + f + b * c * d; }
static struct large unfinished(int *done) { *done = 1; }

int main(void) {
    struct bytes bytes = {"ab"};
    assert(shifted(shifted(bytes)).text[0] == 'c' && bytes.text[0] == 'a');
    struct mixed mixed = swapped((struct mixed){1, 2, 3});
    assert(mixed.x == 2 && mixed.y == 1 && mixed.count == 4);

    int cells[] = {1, 2, 3};
    struct span all = {cells, 3}, (*step)(struct span) = rest;
    assert(*step(rest(all)).start == 3 && crowded(1, 0, 0, 0, 5, all, 7) == 14);

    struct large partly;
    partly.values[3] = 9;
    struct large copy = renamed(partly, "copy"), *alias = &copy;
    *alias = copy;
    assert(copy.values[3] == 9 && copy.name[3] == 'y');
    assert(bits((union either){1.0}) == 0x3ff0000000000000);

    struct span one, other;
    one = other = all.length ? rest(all) : all;
    assert(one.length == 2 && (one = all).length == 3 && (cells[0], other).start[1] == 3);

    int done = 0;
    unfinished(&done);
    assert(done && div(17, 5).rem == 2 && ldiv(-17, 5).quot == -3);
    return 0;
}
