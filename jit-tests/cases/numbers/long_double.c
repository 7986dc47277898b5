// The digests are those of cc's build. They cover every class of `f80`, the invalid encodings too.
typedef unsigned long u64;
typedef union { long double value; struct { u64 low; unsigned short top; }; } Parts;

static u64 state = 1, digest;

static u64 next(void) {
    state ^= state << 13;
    state ^= state >> 7;
    return state ^= state << 17;
}

static long double any(void) {
    static const unsigned short exponents[] = {0, 1, 0x3bcd, 0x3f6a, 0x3ffe, 0x3fff, 0x401e, 0x403d, 0x403e, 0x407e, 0x7ffe, 0x7fff};
    u64 choice = next();
    Parts parts;
    parts.low = choice & 7 ? next() << (choice >> 8 & 63) : 0;
    parts.low |= (u64)((choice >> 16 & 7) != 0) << 63;
    parts.top = exponents[(choice >> 32) % 12] | (choice >> 5 & 0x8000);
    return parts.value;
}

static void mix(u64 word) { digest = (digest ^ digest >> 29 ^ word) * 0x9e3779b97f4a7c15; }

static void note(long double value) {
    Parts parts = {value};
    mix(value != value ? 1 : parts.low ^ parts.top);
}

// run: arithmetic => u64 1786281331867940062
u64 arithmetic(void) {
    for (int turn = 0; turn < 1500; turn++) {
        long double a = any(), b = turn % 9 ? any() : a;
        note(a + b), note(a - b), note(a * b), note(a / b), note(-(a + b));
        mix((a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | (a > b) << 4 | (a >= b) << 5);
    }
    return digest;
}

// run: conversions => u64 11607594225809621903
u64 conversions(void) {
    for (int turn = 0; turn < 1500; turn++) {
        long double a = any();
        note((double)a), note((float)a);
        if (a > -0x1p31L - 1 && a < 0x1p31L) mix((int)a);
        if (a >= -0x1p63L && a < 0x1p63L) mix((long)a);
        if (a > -1 && a < 0x1p64L) mix((u64)a);
        if (a >= -0x1p127L && a < 0x1p127L) mix((__int128)a >> 60);
        if (a > -1 && a < 0x1p128L) mix((unsigned __int128)a >> 64);
        unsigned __int128 wide = (unsigned __int128)next() << 64;
        wide |= next();
        wide <<= next() & 127;
        note(wide), note((__int128)wide), note((long)wide), note((u64)wide), note((signed char)wide);
        note((double)wide), note((float)wide), note((double)((__int128)wide >> turn % 128));
    }
    return digest;
}

// run: identity 0.1 => f80 0x3ffbcccccccccccccccd
long double identity(long double x) { return x; }

// run: quotient 0 0 => f80 0x7fffc000000000000000
long double quotient(long double a, long double b) { return a / b; }

// run: to_long -9223372036854775808 => i64 -9223372036854775808
long to_long(long double x) {
    return x; // run: to_long 9223372036854775808 => trap: numeric conversion is out of range
}

// run: to_unsigned -0.5 => u32 0
unsigned to_unsigned(long double x) {
    return x; // run: to_unsigned -1 => trap: numeric conversion is out of range
}

// run: unset 0 => i32 0
int unset(int is_used) {
    long double from[1], to[1], kept = from[0];
    to[0] = kept;
    return is_used && to[0] > 0; // run: unset 1 => trap: uninitialized*
}
