// n = 900
// A five-point stencil on static grids.
enum { SIDE = 400 };
static double now[SIDE][SIDE], next[SIDE][SIDE];

static void diffuse(double (*to)[SIDE], double (*from)[SIDE]) {
    for (int y = 1; y < SIDE - 1; y++)
        for (int x = 1; x < SIDE - 1; x++)
            to[y][x] = 0.25 * (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]);
}

long run(long n) {
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) now[y][x] = next[y][x] = 1 + (x * y) % 100;
    for (long step = 0; step < n; step++) {
        diffuse(next, now);
        diffuse(now, next);
    }
    return (long)(now[SIDE / 2][SIDE / 3] * 1e6);
}
