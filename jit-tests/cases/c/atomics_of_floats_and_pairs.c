// prints: 4.5 -1.0
// prints: 0 1 text 8
// prints: 1 0
// prints: 1 3.5 7.0
#include <stdatomic.h>
#include <stdio.h>

struct tagged { const char *text; int version; };

int main(void) {
    _Atomic double sum = 1;
    _Atomic float single = 0;
    sum += 2, sum *= 1.5, single--;
    printf("%.1f %.1f\n", sum, atomic_load(&single));

    static _Atomic struct tagged top;
    struct tagged seen = {"other", 1};
    atomic_store(&top, ((struct tagged){"text", 7}));
    int first = atomic_compare_exchange_strong(&top, &seen, seen);
    int second = atomic_compare_exchange_strong(&top, &seen, ((struct tagged){seen.text, seen.version + 1}));
    seen = top;
    printf("%d %d %s %d\n", first, second, seen.text, seen.version);

    _Atomic unsigned __int128 wide = ~0ul;
    wide++;
    printf("%d %d\n", (int)(wide >> 64), (int)wide);

    _Atomic long double extended = 1.5;
    long double expected;
    sscanf("3.5", "%Lf", &expected);
    extended += 2;
    int is_swapped = atomic_compare_exchange_strong(&extended, &expected, 2 * expected);
    printf("%d %.1Lf %.1Lf\n", is_swapped, expected, atomic_load(&extended));
}
