// Nested recursion with little work in each call.
// n = 9
static int tak(int x, int y, int z) {
    return y < x ? tak(tak(x - 1, y, z), tak(y - 1, z, x), tak(z - 1, x, y)) : z;
}

long run(long n) { return tak(3 * n + 2, 2 * n, n); }
