// The longest Collatz chain: a branch that cannot be predicted.
// n = 700000
static int steps(unsigned long x) {
    int count = 0;
    for (; x != 1; count++) x = x % 2 == 0 ? x / 2 : 3 * x + 1;
    return count;
}

long run(long n) {
    int most = 0;
    for (long start = 1; start < n; start++) {
        int count = steps(start);
        if (count > most) most = count;
    }
    return most;
}
