// nbody.py, as a C programmer would write it.
#include <math.h>
#include <stdio.h>

#define SUN (4 * 3.141592653589793 * 3.141592653589793)

struct body { double mass, x, y, z, vx, vy, vz; };

static struct body body(double mass, double distance, double tilt) {
    return (struct body){mass * SUN, distance, 0, tilt, 0, distance > 0 ? sqrt(SUN / distance) : 0, 0};
}

static double energy(struct body *bodies, int count) {
    double total = 0;
    for (struct body *a = bodies; a < bodies + count; a++) {
        total += 0.5 * a->mass * (a->vx * a->vx + a->vy * a->vy + a->vz * a->vz);
        for (struct body *b = a + 1; b < bodies + count; b++) {
            double dx = a->x - b->x, dy = a->y - b->y, dz = a->z - b->z;
            total -= a->mass * b->mass / sqrt(dx * dx + dy * dy + dz * dz);
        }
    }
    return total;
}

static void advance(struct body *bodies, int count, double dt) {
    for (struct body *a = bodies; a < bodies + count; a++) {
        for (struct body *b = a + 1; b < bodies + count; b++) {
            double dx = a->x - b->x, dy = a->y - b->y, dz = a->z - b->z;
            double squared = dx * dx + dy * dy + dz * dz, pull = dt / (squared * sqrt(squared));
            a->vx -= dx * b->mass * pull, a->vy -= dy * b->mass * pull, a->vz -= dz * b->mass * pull;
            b->vx += dx * a->mass * pull, b->vy += dy * a->mass * pull, b->vz += dz * a->mass * pull;
        }
    }
    for (struct body *a = bodies; a < bodies + count; a++) a->x += dt * a->vx, a->y += dt * a->vy, a->z += dt * a->vz;
}

int main(void) {
    struct body bodies[] = {
        body(1, 0, 0), body(9.5e-4, 5.2, 0.1), body(2.9e-4, 9.6, -0.4), body(4.4e-5, 19.2, 0.2), body(5.2e-5, 30.1, 0.9),
    };
    printf("%.9f\n", energy(bodies, 5));
    for (int step = 0; step < 1000000; step++) advance(bodies, 5, 0.01);
    printf("%.9f\n", energy(bodies, 5));
}
