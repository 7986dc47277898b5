// Loops over bytes and shorts that compute in `int`, and loops over interleaved arrays, at many lengths.
#include <stdio.h>
#include <stdlib.h>

#define LOOP(name, From, To, statement)                                                    \
    __attribute__((noinline)) static void name(To *to, const From *a, const From *b, int n) { \
        for (int i = 0; i < n; i++)                                                        \
            statement;                                                                     \
    }

typedef unsigned char byte;

LOOP(mean, byte, byte, to[i] = (a[i] + b[i] + 1) >> 1)
LOOP(blend, byte, byte, to[i] = a[i] * b[i] >> 3)
LOOP(distance, signed char, byte, to[i] = abs(a[i] - b[i]))
LOOP(clamp, int, short, to[i] = a[i] >> 8 > 32767 ? 32767 : a[i] >> 8 < -32768 ? -32768 : a[i] >> 8)
LOOP(top, unsigned, byte, to[i] = (a[i] ^ b[i]) >> 21)
LOOP(scale, short, short, to[i] = a[i] * b[i] >> 15)
LOOP(opaque, byte, byte, (to[4 * i] = a[3 * i], to[4 * i + 1] = a[3 * i + 1], to[4 * i + 2] = a[3 * i + 2], to[4 * i + 3] = 255))
LOOP(pairs, short, short, (to[2 * i + 1] = a[i], to[2 * i] = b[i]))

#define SHOW(name, bytes)                                       \
    do {                                                        \
        byte *to = malloc(n * (bytes) + 1);                     \
        name((void *)to, (void *)one, (void *)other, n);        \
        unsigned sum = 0;                                       \
        for (int i = 0; i < n * (bytes); i++)                   \
            sum = sum * 31 + to[i];                             \
        printf(" %x", sum);                                     \
        free(to);                                               \
    } while (0)

int main(void) {
    unsigned one[100], other[100], seed = 1;
    for (int i = 0; i < 100; i++) {
        one[i] = (seed = seed * 1664525 + 1013904223) >> i % 3 * 7;
        other[i] = seed = seed * 1664525 + 1013904223;
    }
    for (int n = 0; n <= 100; n += 11) {
        SHOW(mean, 1);
        SHOW(blend, 1);
        SHOW(distance, 1);
        SHOW(clamp, 2);
        SHOW(top, 1);
        SHOW(scale, 2);
        SHOW(opaque, 4);
        SHOW(pairs, 4);
        puts("");
    }
}
