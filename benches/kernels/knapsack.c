// Dynamic programming over one row, from its end.
// n = 40000
static int best[5001];

long run(long n) {
    for (int item = 1; item <= n; item++) {
        int weight = 1 + item * 37 % 211, worth = 1 + item * 53 % 997;
        for (int room = 5000; room >= weight; room--) {
            int with = best[room - weight] + worth;
            best[room] = with > best[room] ? with : best[room];
        }
    }
    return best[5000];
}
