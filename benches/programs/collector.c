// A language's own heap: a copying collector over one block, with NaN-boxed or tagged values.
// The arguments are "boxed" or "tagged", and "malloc" or "mmap".
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HALF = 1 << 18, MOVED = 2 };

typedef uint64_t value;
struct pair { value first, second; };

static struct pair *space, *other, *next;
static value stack[64], *top = stack;
static uint64_t tag_bits, tag;

static int is_pair(value it) { return (it & tag_bits) == tag; }
static struct pair *pair_of(value it) { return (struct pair *)(it - tag); }
static value number(long n) { return n << 2; }

static value forward(value it) {
    if (!is_pair(it)) return it;
    struct pair *old = pair_of(it);
    if (old->first != MOVED) {
        *next = *old;
        old->first = MOVED, old->second = (uintptr_t)next++ + tag;
    }
    return old->second;
}

static void collect(void) {
    struct pair *scan = next = other;
    other = space, space = scan;
    for (value *root = stack; root < top; root++) *root = forward(*root);
    for (; scan < next; scan++) scan->first = forward(scan->first), scan->second = forward(scan->second);
}

// Replaces the two values on top of the stack with a pair of them.
static void cons(void) {
    if (next == space + HALF) collect();
    top--;
    next->first = top[-1], next->second = top[0];
    top[-1] = (uintptr_t)next++ + tag;
}

static void build(int depth) {
    if (depth) build(depth - 1), build(depth - 1), cons();
    else *top++ = number(1);
}

static long sum(value it) { return is_pair(it) ? sum(pair_of(it)->first) + sum(pair_of(it)->second) : (long)it >> 2; }

int main(int count, char **arguments) {
    if (count != 3) return 2;
    size_t size = 2 * HALF * sizeof *space;
    if (strcmp(arguments[1], "boxed")) tag_bits = 3, tag = 1;
    else tag_bits = 0xffffull << 48, tag = 0xfffcull << 48;
    space = strcmp(arguments[2], "mmap") ? malloc(size) : mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    next = space, other = space + HALF;
    long total = 0;
    build(16);
    for (int turn = 0; turn < 10000; turn++) build(11), total += sum(*--top);
    printf("%ld\n", total + sum(stack[0]));
}
