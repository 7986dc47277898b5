// The C library has two names for this object, and a store through one shows through the other.
#include <stdio.h>

extern long timezone, __timezone;
static volatile long turns = 40;

static long sum(long *read, long *written, long count) {
    long total = 0;
    for (long i = 0; i < count; i++) {
        total += *read;
        *written = i;
    }
    return total;
}

int main(void) {
    timezone = 1;
    __timezone = 2;
    long seen = timezone;
    long *volatile one = &timezone, *volatile other = &__timezone;
    printf("%ld %ld\n", seen, sum(&timezone, &__timezone, turns));
    printf("%ld\n", sum(one, other, turns));
}
// prints: 2 743
// prints: 780
