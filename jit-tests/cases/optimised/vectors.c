// Loops that get vectors, at lengths around the vector's and with arrays that overlap in both directions.
int printf(const char *, ...);

static unsigned long digest;
static void mix(const void *from, int size) {
    for (int i = 0; i < size; i++) digest = digest * 1000003 + ((const unsigned char *)from)[i];
}

#define LOOP(name, T, U, head, turn)                                          \
    long name##_loop(T *a, T *b, U *c, int n, T k) {                          \
        long total = 0;                                                       \
        int most = -1000, count = 0;                                          \
        for (head) { turn; }                                                  \
        return total + most + count;                                          \
    }                                                                         \
    static void name(void) {                                                  \
        static T a[160];                                                      \
        static U c[160];                                                      \
        for (int n = 0; n < 50; n += 3)                                       \
            for (int apart = -18; apart <= 18; apart++) {                     \
                for (int i = 0; i < 160; i++) a[i] = i * i % 201 - 90, c[i] = i * 7 % 100; \
                long total = name##_loop(a + 50, a + 50 + apart, c, n, n - 9); \
                mix(&total, sizeof total), mix(a, sizeof a);                  \
            }                                                                 \
        printf(#name " %lx\n", digest);                                       \
    }
#define UP int i = 0; i < n; i++
#define DOWN int i = n; i > 0; i--

LOOP(fill, char, char, UP, a[i] = k)
LOOP(copy, char, char, UP, a[i] = b[i] + c[i])
LOOP(scale, short, unsigned char, DOWN, a[i] = b[i] * k + c[i])
LOOP(indices, int, int, UP, a[i] = (i << 2) - b[i] + (c[i] >> 1))
LOOP(indices_down, long, int, DOWN, a[i] = i + c[i] - b[i])
LOOP(fixed_source, int, int, UP, a[i] = b[3] ^ c[i])
LOOP(totals, signed char, unsigned short, UP, total += a[i] + c[i]; count += b[i] > k)
LOOP(greatest, int, int, UP, int x = a[i] - c[i]; if (x > most) most = x)
LOOP(choice, int, int, DOWN, int x = b[i] + k; int y = a[i]; a[i] = x > y ? x : y)
LOOP(floats, float, int, UP, a[i] = b[i] * 0.5f + c[i])
LOOP(doubles, double, double, DOWN, a[i] = -b[i] / (c[i] + 1); b[i] = k)

int main(void) {
    fill(), copy(), scale(), indices(), indices_down(), fixed_source();
    totals(), greatest(), choice(), floats(), doubles();
    return 0;
}
