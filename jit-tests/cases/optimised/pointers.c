// Calls through pointers that can only be one of a few functions, or are guessed to be.
// run: alternate 5 => i64 64
// run: choose 0 7 => i64 49
// run: choose 1 7 => i64 14
// run: or_null 1 => i64 8
// run: or_null 0 => trap: null function pointer call
// run: from_memory 0 => i64 16
// run: from_memory 1 => i64 -2
// run: from_memory 2 => trap: null function pointer call
typedef long Step(long);

static long twice(long x) { return x + x; }
static long square(long x) { return x * x; }
static long next(long x) { return x + 1; }
static long apply(Step *step, long x) { return step(x); }

long alternate(long turns) {
    Step *first = next, *second = twice, *third = square;
    long x = 0;
    for (long i = 0; i < turns; i++) {
        x = apply(first, x);
        Step *held = first;
        first = second, second = third, third = held;
    }
    return x + 54;
}

long choose(long which, long x) { return apply(which > 0 ? twice : square, x); }

long or_null(long which) { return apply(which ? twice : 0, 4); }

static long negate(long x) { return -x; }
static Step *table[3] = {0, negate, 0};

static long repeat(Step *step, long times, long x) { return times ? step(repeat(step, times - 1, x)) : x; }

long from_memory(long which) {
    table[0] = twice;
    return repeat(table[which], 3, 2);
}
