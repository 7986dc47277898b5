// Tail recursion and division.
// n = 2500
static int gcd(int a, int b) { return b == 0 ? a : gcd(b, a % b); }

static int digit_sum(int x) {
    int sum = 0;
    for (; x > 0; x /= 10) sum += x % 10;
    return sum;
}

long run(long n) {
    long total = 0;
    for (int a = 1; a < n; a++)
        for (int b = 1; b < n; b++) total += gcd(a, b) + digit_sum(a * b);
    return total;
}
