// A state machine over pseudo-random symbols.
// n = 30000000
long run(long n) {
    unsigned seed = 1;
    long words = 0, numbers = 0;
    int state = 0;
    for (long i = 0; i < n; i++) {
        seed ^= seed << 13;
        seed ^= seed >> 17;
        seed ^= seed << 5;
        int symbol = seed & 63;
        switch (state) {
        case 0: state = symbol < 40 ? 1 : symbol < 55 ? 2 : 0; break;
        case 1: if (symbol >= 55) words++, state = 0; break;
        case 2: if (symbol < 10) state = 3; else if (symbol >= 55) numbers++, state = 0; break;
        case 3: state = symbol >= 40 && symbol < 55 ? 2 : 4; break;
        default: state = 0;
        }
    }
    return words * 3 + numbers;
}
