// Recursion that becomes a loop, or is inlined into itself.
// run: sum 1000 => i64 500500
// run: sum -1 => trap: stack overflow
// run: towers 20 => i64 1048575
// run: choose 16 7 => i64 11440
// run: ackermann 2 40 => i64 83
// run: quotients 9 => trap: division by zero
long sum(long n) { return n == 0 ? 0 : n + sum(n - 1); }

long towers(long n) { return n < 1 ? 0 : 2 * towers(n - 1) + 1; }

long choose(long n, long k) { return k == 0 || k == n ? 1 : choose(n - 1, k - 1) + choose(n - 1, k); }

long ackermann(long m, long n) {
    if (m == 0) return n + 1;
    return n == 0 ? ackermann(m - 1, 1) : ackermann(m - 1, ackermann(m, n - 1));
}

long quotients(long n) { return n < 2 ? 100 / n : quotients(n - 1) + quotients(n - 2); }
