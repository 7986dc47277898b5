// Structs that are passed and returned lie in slots of the frame, which later ones take over.
#include <setjmp.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

typedef struct { union { int number; int *cell; }; long tag; } Value;
typedef struct { double x, y, z; char name[3]; } Point;

APART static Value number(int n) { return (Value){.number = n}; }
APART static Value boxed(int *cell) { return (Value){.cell = cell, .tag = 1}; }
APART static int content(Value value) { return value.tag ? *value.cell : value.number; }
APART static Value minus(Value a, Value b) { return number(content(a) - content(b)); }
APART static Point turned(Point p, Value by) { return (Point){p.y, p.z, p.x + content(by), {p.name[2], 1, 2}}; }

// run: nested 50 => i32 37
int nested(int n) {
    return content(minus(minus(boxed(&n), number(7)), n > 9 ? minus(number(9), number(3)) : boxed(&n)));
}

// run: sizes 4 => i32 123
int sizes(int turns) {
    Point p = {0};
    for (int i = 0; i < turns; i++) p = turned(turned(turned(turned(p, number(0)), number(0)), number(0)), boxed(&i));
    return 100 * p.x + 10 * p.y + p.z + p.name[0] - 2;
}

static int swapping(Value a, Value b, int turns) { return turns ? swapping(b, a, turns - 1) : 10 * a.number + b.number; }

// run: swapped 1001 => i32 21
int swapped(int turns) { return swapping(number(1), number(2), turns); }

static jmp_buf back;
APART static Value jumps(Value value) { longjmp(back, content(value)); }

// run: jumped 5 => i32 4
int jumped(int n) {
    if (!setjmp(back)) return content(minus(number(1), jumps(number(n))));
    return content(minus(number(n), number(1)));
}

// run: stale 0 => i32 3
// run: stale 1 => trap: allocation lifetime has ended
int stale(int frees) {
    int *cell = malloc(sizeof *cell);
    *cell = 3;
    Value value = boxed(cell);
    if (frees) free(cell);
    return content(value);
}

// run: partly_set 0 => i32 6
// run: partly_set 1 => trap: uninitialized byte at allocation offset 4
int partly_set(int tag) {
    Value value;
    value.number = content(number(6));
    value.tag = tag;
    return content(value);
}

// run: magnitudes -2147483647 => i64 4294967294
long magnitudes(int n) { return abs(n) + labs(n); }
