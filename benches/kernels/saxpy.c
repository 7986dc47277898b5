// Scales one array of floats and adds it to another.
// n = 200000
static float x[2000], y[2000];

static void saxpy(float *to, const float *from, float factor, int count) {
    for (int i = 0; i < count; i++) to[i] = to[i] * factor + from[i];
}

long run(long n) {
    for (int i = 0; i < 2000; i++) x[i] = i;
    for (long round = 0; round < n; round++) saxpy(y, x, 0.5f, 2000);
    return (long)y[1999];
}
