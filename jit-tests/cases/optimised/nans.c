// The NaNs of arithmetic are canonical through blends and vectors, and other NaNs keep their bits.
// run: mapped 5 => u64 9221120237041090560
// run: copied 5 => u64 18444492273895866369
// run: summed 0 => u64 18444492273895866369
// run: summed 9 => u64 9221120237041090560
typedef union { double number; unsigned long bits; } Both;

static double from[40], to[40];

static double payload(void) { return (Both){.bits = 0xfff8000000000001}.number; }
static unsigned long bits(double number) { return (Both){number}.bits; }

unsigned long mapped(int at) {
    from[at] = payload();
    for (int i = 0; i < 40; i++) to[i] = from[i] * 3;
    return bits(to[at]);
}

unsigned long copied(int at) {
    from[at] = payload();
    for (int i = 0; i < 40; i++) {
        double x = from[i];
        to[i] = x > 1 ? x * 3 : x;
    }
    return bits(to[at]);
}

unsigned long summed(int turns) {
    double sum = payload(), x = 0;
    for (int i = 0; i < 5 + turns; i++) {
        x += 0.1;
        if (x > 0.75) sum += x;
    }
    return bits(sum);
}
