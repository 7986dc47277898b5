// Numbers of 128 bits under every constant shift, as operands of products, and as volatile locals.
#include <stdio.h>

typedef unsigned __int128 u128;

static void show(u128 number) {
    printf("%016lx%016lx\n", (unsigned long)(number >> 64), (unsigned long)number);
}

#define SHIFT(count) sum = sum * 3 + (u << (count)) + (u >> (count)) * 5 + (u128)(s >> (count)) * 7 + (unsigned)(s >> (count));
#define FOUR(count) SHIFT(count) SHIFT(count + 1) SHIFT(count + 2) SHIFT(count + 3)
#define MANY(count) FOUR(count) FOUR(count + 4) FOUR(count + 8) FOUR(count + 12) show(sum);

__attribute__((noinline)) static void shifts(u128 u, __int128 s) {
    u128 sum = 0;
    MANY(0) MANY(16) MANY(32) MANY(48) MANY(64) MANY(80) MANY(96) MANY(112)
    show(~u & s | u ^ 0xff);
}

__attribute__((noinline)) static void products(long a, long b, int c) {
    show((__int128)a * b);
    show((__int128)a * -3);
    show((__int128)a * c);
    show((__int128)a * 0xfffffffffffffffful);
    show((u128)(unsigned long)a * (unsigned long)b);
    show((u128)(unsigned long)a * 0xfffffffffffffffful);
    show((u128)(unsigned long)a * b);
    show((u128)(unsigned long)a * -3);
    volatile u128 kept = (u128)a << 70;
    kept += b;
    show(kept);
}

int main(void) {
    long samples[] = {0, 1, -1, 0x123456789abcdef1, -0x7fffffffffffffff - 1};
    for (int i = 0; i < 5; i++)
        for (int j = 0; j < 5; j++) {
            u128 number = (u128)samples[i] << 64 | (unsigned long)samples[j];
            shifts(number, number);
            products(samples[i], samples[j], samples[j]);
        }
}
