// Designators, missing braces, overriding and strings, for static and automatic objects alike.
// exits: 0
#include <assert.h>
#include <stddef.h>
#include <string.h>

struct point { int x, y; };
struct shape { char name[4]; struct point corners[2]; union { long number; char bytes[8]; }; };
struct packet { int count; short values[]; };

#define CASES(storage) \
    storage struct shape flat = {"abc", 1, 2, 3}; \
    assert(flat.name[2] == 'c' && flat.corners[1].x == 3 && flat.corners[1].y == 0 && flat.number == 0); \
    storage struct shape named = {.corners[0].y = 5, 6, 7, .number = -1, .bytes[1] = 1, .name = "full"}; \
    assert(named.corners[1].x == 6 && named.corners[1].y == 7 && named.number == 256 && named.name[3] == 'l'); \
    storage struct point again[] = {[2] = {1, 2}, [0].x = 3, [2] = {4}}; \
    assert(sizeof again == 3 * sizeof *again && again[0].x == 3 && again[2].x == 4 && again[2].y == 0); \
    storage int grid[][3] = {{1}, 2, 3, 4, [3][1 ... 2] = 9}; \
    assert(sizeof grid == 48 && grid[0][1] == 0 && grid[1][2] == 4 && grid[3][0] == 0 && grid[3][1] == 9); \
    storage char words[][6] = {"one", {"two"}, {'3'}}; \
    assert(strcmp(words[1], "two") == 0 && words[2][5] == 0); \
    storage double single = {2};\
    assert(single == 2)

static int cells[4] = {10, 20, 30, 40};
static int *third = &cells[1] + 1, *end = cells + 4;
static const char *tail = "prefix" + 3;
static struct point *origin = &(struct point){.y = 8};
static struct packet packet = {2, {5, 6}};
static struct ring { struct ring *next; size_t (*measure)(const char *); } ring = {&ring, strlen};
static const int limit = 3;
static int twice = 2 * limit;
int tentative[];
int tentative[2];

int main(void) {
    { CASES(static); }
    for (int pass = 0; pass < 2; pass++) { CASES(auto); flat.number = 1; }
    assert(*third == 30 && end - third == 2 && *tail == 'f' && origin->y == 8 && packet.values[1] == 6);
    assert(ring.next->next->measure("four") == 4 && twice == 6 && tentative[1] == 0);

    int calls = 0, filled[4] = {[0 ... 3] = ++calls};
    assert(calls == 1 && filled[0] == 1 && filled[3] == 1);

    struct point point = {1, 2}, both[] = {point, 3, 4};
    point = (struct point){point.y, point.x};
    assert(point.x == 2 && point.y == 1 && both[0].y == 2 && both[1].x == 3);

    wchar_t wide[] = L"é" "\x100";
    assert(sizeof wide == 12 && wide[0] == 0xe9 && wide[1] == 0x100);
    assert(sizeof u8"é" == 3 && sizeof u"😀" == 6 && U"😀"[0] == 0x1f600 && "\u00e9"[1] == (char)0xa9);
    return 0;
}
