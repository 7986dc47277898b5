// Layout as gcc has it, sign and promotion, and updates of a unit that is only partly written.
// exits: 0
#include <assert.h>
#include <stddef.h>
#include <string.h>

struct flags { unsigned low : 3; int negative : 5; _Bool on : 1; unsigned long wide : 40; char after; };
struct split { char first; int : 0; char second; short straddles : 9; };
struct __attribute__((packed)) tight { char bit : 1; unsigned long whole : 64; int rest : 23; };
#pragma pack(push, 2)
struct paired { char tag; long value; };
#pragma pack(pop)
enum colour { RED, GREEN, BLUE };

static_assert(sizeof(struct flags) == 8 && offsetof(struct flags, after) == 7, "fields share a unit");
static_assert(offsetof(struct split, second) == 4 && sizeof(struct split) == 8, "width 0 ends a unit");
static_assert(sizeof(struct tight) == 11 && sizeof(struct paired) == 10, "packing");

static struct flags preset = {5, -3, 1, 0x123456789a, 'x'};

int main(void) {
    struct flags flags;
    flags.negative = 17;
    assert(flags.negative == -15);
    assert((flags.low = 13) == 5 && flags.low++ == 5 && (flags.low += 3) == 1 && flags.negative == -15);
    assert(flags.low - 2 < 0);
    flags.on = 4;
    flags.wide = -1;
    assert(flags.on == 1 && flags.wide == 0xffffffffff && flags.low == 1);

    struct flags same = {5, -3, 1, 0x123456789a, 'x'};
    assert(same.negative == preset.negative && same.wide == preset.wide && preset.after == 'x');

    struct tight tight = {-1, 0xfedcba9876543210, -2};
    tight.whole += 1;
    assert(tight.bit == -1 && tight.whole == 0xfedcba9876543211 && tight.rest == -2);

    struct paired pairs[2] = {{1, 2}, {3, 4}};
    pairs[1].value += pairs[0].value;
    assert(pairs[1].value == 6);

    union { struct { unsigned char low : 4, high : 4; }; unsigned char both; } nibbles = {.both = 0xa5};
    nibbles.high = nibbles.low;
    assert(nibbles.both == 0x55);
    struct { enum colour colour : 2; } painted = {BLUE};
    assert(painted.colour == BLUE);
    return 0;
}
