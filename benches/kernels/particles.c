// n = 30000
// An array of padded structs, and small structs passed by value.
#include <stdlib.h>

typedef struct { double x, y, z; } Vector;
typedef struct { Vector place, speed; int bounces; } Particle;

static Vector add(Vector a, Vector b) { return (Vector){a.x + b.x, a.y + b.y, a.z + b.z}; }
static Vector scale(Vector a, double by) { return (Vector){a.x * by, a.y * by, a.z * by}; }

long run(long n) {
    enum { COUNT = 2000 };
    Particle *all = malloc(COUNT * sizeof *all);
    for (int i = 0; i < COUNT; i++) {
        all[i].place = (Vector){i % 7, 5 + i % 11, i % 13};
        all[i].speed = (Vector){0.5, 0, -0.25};
        all[i].bounces = 0;
    }
    for (long step = 0; step < n; step++)
        for (int i = 0; i < COUNT; i++) {
            Particle *it = &all[i];
            it->speed.y -= 0.01;
            it->place = add(it->place, scale(it->speed, 0.1));
            if (it->place.y < 0) {
                it->speed.y = -it->speed.y;
                it->bounces++;
            }
        }
    long total = 0;
    for (int i = 0; i < COUNT; i++) total += all[i].bounces;
    free(all);
    return total;
}
