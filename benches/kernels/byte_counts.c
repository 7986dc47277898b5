// Sums bytes, and counts those above a bound.
// n = 40000
static unsigned char bytes[8000];

long run(long n) {
    long total = 0;
    for (int i = 0; i < 8000; i++) bytes[i] = i * 7;
    for (long round = 0; round < n; round++) {
        int sum = 0, high = 0;
        for (int i = 0; i < 8000; i++) {
            sum += bytes[i];
            if (bytes[i] > 100) high++;
        }
        bytes[round % 8000] = sum;
        total += sum + high;
    }
    return total;
}
