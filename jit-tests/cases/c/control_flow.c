// Jumps into and out of statements, case ranges, computed gotos and statement expressions.
// exits: 0
#include <assert.h>

static void unrolled_copy(char *to, const char *from, int count) {
    int turns = (count + 2) / 3;
    switch (count % 3) {
    case 0: do { *to++ = *from++;
    case 2:      *to++ = *from++;
    case 1:      *to++ = *from++;
            } while (--turns > 0);
    }
}

static int kind(long value) {
    switch (value) {
    case -5 ... 5: return 0;
    default: return 1;
    case 1000 ... 1l << 40: __attribute__((fallthrough));
    case 999: return 2;
    }
}

static int interpret(const char *code) {
    static void *const steps[] = {&&stop, &&increment, &&twice};
    int value = 0;
    goto *steps[*code++];
increment:
    value++;
    goto *steps[*code++];
twice:
    value *= 2;
    goto *steps[*code++];
stop:
    return value;
}

static int relative(int which) {
    static const int offsets[] = {0, &&second - &&first};
    goto *(&&first + offsets[which]);
first:
    return 1;
second:
    return 2;
}

#define MAX(a, b) ({ __auto_type left = (a); typeof(b) right = (b); left > right ? left : right; })
#define FIRST_ABOVE(limit) ({ __label__ found; int n = 0; for (;; n++) if (n * n > limit) goto found; found: n; })

void never_defined(void);

int main(void) {
    char copy[8] = "";
    unrolled_copy(copy, "abcdefg", 7);
    assert(copy[0] == 'a' && copy[6] == 'g');
    assert(kind(-5) == 0 && kind(6) == 1 && kind(999) == 2 && kind(1l << 40) == 2 && kind((1l << 40) + 1) == 1);
    assert(interpret("\1\2\1\2") == 6 && relative(0) == 1 && relative(1) == 2);
    assert(MAX(1, 2) + MAX(4.5, 3) == 6.5 && FIRST_ABOVE(10) + FIRST_ABOVE(30) == 10);

    int sum = 0;
    goto inside;
    while (sum < 10) {
        switch (sum) {
        case 3: sum += 4; continue;
        case 8: break;
        }
    inside:
        sum++;
    }
    assert(sum == 10);
    if (sizeof(long) == 4) never_defined();
    return 0;
}
