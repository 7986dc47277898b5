// Bit counts and byte swaps, and arithmetic that only resembles them.
#include <stdio.h>

typedef unsigned long word;

static unsigned swapped(unsigned x) { return x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24; }
static unsigned mixed(unsigned x, unsigned y) { return x << 24 | (x & 0xff00) << 8 | (y >> 8 & 0xff00) | x >> 24; }
static unsigned carried(unsigned x) { return (x << 24) + (x << 8) + (x >> 8 & 0xff00) + (x >> 24); }
static word half(word x) { return (x << 24 & 0xff000000) | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | (x >> 24 & 0xff); }
static unsigned nibbles(unsigned x) { return x << 24 | (x & 0x0f00) << 8 | (x >> 8 & 0xff00) | x >> 24; }

static inline __attribute__((always_inline)) void show(word x) {
    unsigned low = x;
    printf("%d %d ", __builtin_popcountl(x), __builtin_popcount(low));
    printf("%lx %x %x ", __builtin_bswap64(x), __builtin_bswap32(low), __builtin_bswap16(low));
    if (x) printf("%d %d %d ", __builtin_clzl(x), __builtin_ctzl(x), __builtin_ctzl(x) < 63);
    if (low) printf("%d %d %d ", __builtin_clz(low), __builtin_ctz(low), __builtin_clz(low) == 31);
    printf("%x %x %x %lx %x\n", swapped(low), mixed(low, ~low), carried(low), half(x), nibbles(low));
}

int main(void) {
    for (int at = 0; at < 64; at++) show(1ul << at), show(0xf1e2d3c4b5a69788 >> at), show(~0ul << at);
    show(0), show(1), show(0x80000000), show(0x0123456789abcde0);
}
