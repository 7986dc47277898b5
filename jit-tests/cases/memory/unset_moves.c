// A value that was never written may be moved. It traps where it is used.
#include <stdlib.h>

struct record { int set; short unset; double real; char *pointer; };
struct style { unsigned on : 1, : 7, colour : 24; int level : 5; };

static struct record *fresh(void) {
    struct record *record = malloc(sizeof *record);
    record->set = 1;
    return record;
}

// run: by_member 0 => i32 1
int by_member(int use) {
    struct record *from = fresh(), *to = fresh();
    to->set = from->set, to->unset = from->unset, to->real = from->real, to->pointer = from->pointer;
    (void)to->unset;
    if (use == 1) return to->unset; // run: by_member 1 => trap: uninitialized byte at allocation offset 4
    if (use == 2) return to->real > 0; // run: by_member 2 => trap: uninitialized byte at allocation offset 8
    if (use == 3) return !to->pointer; // run: by_member 3 => trap: uninitialized byte at allocation offset 16
    return to->set;
}

// run: through_expressions 1 => i64 1
long through_expressions(int choose) {
    struct record *record = fresh();
    long first, second;
    void *pointer = (int *)record->pointer;
    first = second = choose ? record->set : (pointer = 0, ({ short inner = record->unset; inner; }));
    return first + second - 1; // run: through_expressions 0 => trap: uninitialized byte at allocation offset 0
}

// run: by_word 0 => i32 1
int by_word(int use) {
    struct record *from = fresh(), to;
    long word = *(long *)from;
    *(long *)&to = word;
    if (use) return to.unset; // run: by_word 1 => trap: uninitialized byte at allocation offset 4
    int low = word;
    return low * to.set;
}

// run: widened 1 => i32 0
int widened(int at) {
    unsigned char unset;
    union { int whole; char bytes[4]; } wide = {unset};
    return wide.bytes[at]; // run: widened 0 => trap: uninitialized byte at allocation offset 0
}

static int same(int value) { return value; }

int used(int how) {
    int unset, kept;
    volatile int watched;
    if (how == 0) kept = same(unset); // run: used 0 => trap: uninitialized byte at allocation offset 0
    if (how == 1) kept = (_Bool)unset; // run: used 1 => trap: uninitialized byte at allocation offset 0
    if (how == 2) watched = unset; // run: used 2 => trap: uninitialized byte at allocation offset 0
    if (how == 3) unset ^= 1; // run: used 3 => trap: uninitialized byte at allocation offset 0
    return 0;
}

// run: flags => i32 12
int flags(void) {
    struct record *record = fresh();
    unsigned local;
    struct style style;
    record->unset |= 4, local &= ~1u, style.level |= 8;
    return record->unset + local + style.level;
}

// run: bit_fields 1 => i32 -3
// run: bit_fields 2 => i32 0
int bit_fields(int written) {
    struct style from, to;
    from.on = 1;
    if (written) from.level = written == 1 ? -3 : 0;
    to.on = from.on, to.colour = from.colour;
    int level = from.level;
    return level * to.on; // run: bit_fields 0 => trap: uninitialized byte at allocation offset 0
}
