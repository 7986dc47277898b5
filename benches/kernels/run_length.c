// n = 1000000
// Byte streams, through moving pointers and through a growing buffer.
#include <stdlib.h>

struct buffer {
    unsigned char *bytes;
    size_t len, room;
};

static void put(struct buffer *out, unsigned char byte) {
    if (out->len == out->room) out->bytes = realloc(out->bytes, out->room = out->room * 2 + 16);
    out->bytes[out->len++] = byte;
}

static void encode(struct buffer *out, const unsigned char *at, const unsigned char *end) {
    while (at < end) {
        const unsigned char *start = at++;
        while (at < end && *at == *start && at - start < 255) at++;
        put(out, at - start);
        put(out, *start);
    }
}

static unsigned checksum(const unsigned char *at, size_t len) {
    unsigned sum = 2166136261u;
    while (len--) sum = (sum ^ *at++) * 16777619u;
    return sum;
}

long run(long n) {
    unsigned char *text = malloc(n);
    unsigned state = 3;
    for (long i = 0; i < n; i++) {
        state = state * 1664525u + 1013904223u;
        text[i] = i && state >> 30 ? text[i - 1] : state >> 20;
    }
    long total = 0;
    for (int round = 0; round < 50; round++) {
        struct buffer out = {0};
        encode(&out, text + round, text + n);
        total += checksum(out.bytes, out.len);
        free(out.bytes);
    }
    free(text);
    return total;
}
