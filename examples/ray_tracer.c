// Draws spheres on a chequered floor, with shadows and reflections, in characters.
//
//     whale jit examples/ray_tracer.c
//     whale jit examples/ray_tracer.c -- 160
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { MAX_BOUNCES = 4, SAMPLES = 3, MAX_WIDTH = 400 };

static const double EPSILON = 1e-6;

typedef struct { double x, y, z; } vector;
typedef struct { vector origin, direction; } ray;

static inline vector add(vector a, vector b) { return (vector){a.x + b.x, a.y + b.y, a.z + b.z}; }
static inline vector scale(vector a, double factor) { return (vector){a.x * factor, a.y * factor, a.z * factor}; }
static inline vector subtract(vector a, vector b) { return add(a, scale(b, -1)); }
static inline double dot(vector a, vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static inline vector unit(vector a) { return scale(a, 1 / sqrt(dot(a, a))); }
static inline vector reflect(vector a, vector normal) { return subtract(a, scale(normal, 2 * dot(a, normal))); }

static inline vector cross(vector a, vector b) {
    return (vector){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

// Shapes.

typedef struct shape shape;

typedef struct {
    // How far along the ray the shape is met first; infinite if it is not.
    double (*distance)(const shape *, ray);
    vector (*normal)(const shape *, vector point);
} geometry;

typedef struct {
    float brightness, mirror;
    int shininess;
    bool chequered;
} material;

struct shape {
    const geometry *geometry;
    material material;
    union {
        struct { vector centre; double radius; } sphere;
        struct { vector normal; double offset; } plane;
        struct { double low[3], high[3]; } box;
    };
};

static double sphere_distance(const shape *it, ray sight) {
    vector to_centre = subtract(it->sphere.centre, sight.origin);
    double along = dot(to_centre, sight.direction);
    double inside = it->sphere.radius * it->sphere.radius - dot(to_centre, to_centre) + along * along;
    return inside >= 0 && along - sqrt(inside) > EPSILON ? along - sqrt(inside) : INFINITY;
}

static vector sphere_normal(const shape *it, vector point) { return unit(subtract(point, it->sphere.centre)); }

static double plane_distance(const shape *it, ray sight) {
    double distance = (it->plane.offset - dot(sight.origin, it->plane.normal)) / dot(sight.direction, it->plane.normal);
    return distance > EPSILON ? distance : INFINITY;
}

static vector plane_normal(const shape *it, vector point) {
    (void)point;
    return it->plane.normal;
}

typedef union {
    vector vector;
    double axes[3];
} components;

static double box_distance(const shape *it, ray sight) {
    components origin = {sight.origin}, direction = {sight.direction};
    double enters = -INFINITY, leaves = INFINITY;
    for (int axis = 0; axis < 3; axis++) {
        double low = (it->box.low[axis] - origin.axes[axis]) / direction.axes[axis];
        double high = (it->box.high[axis] - origin.axes[axis]) / direction.axes[axis];
        enters = fmax(enters, fmin(low, high));
        leaves = fmin(leaves, fmax(low, high));
    }
    return enters > EPSILON && enters <= leaves ? enters : INFINITY;
}

static vector box_normal(const shape *it, vector point) {
    components at = {point}, normal;
    for (int axis = 0; axis < 3; axis++)
        normal.axes[axis] = (fabs(at.axes[axis] - it->box.high[axis]) < EPSILON) - (fabs(at.axes[axis] - it->box.low[axis]) < EPSILON);
    return unit(normal.vector);
}

static const geometry SPHERE = {sphere_distance, sphere_normal};
static const geometry PLANE = {plane_distance, plane_normal};
static const geometry BOX = {box_distance, box_normal};

static const shape scene[] = {
    {&PLANE, {.brightness = 0.7f, .mirror = 0.1f, .chequered = true}, .plane = {{0, 1, 0}, 0}},
    {&SPHERE, {.brightness = 0.3f, .mirror = 0.6f, .shininess = 40}, .sphere = {{0, 1.3, 0.5}, 1.3}},
    {&SPHERE, {.brightness = 0.9f, .shininess = 8}, .sphere = {{-2.4, 0.8, -0.6}, 0.8}},
    {&BOX, {.brightness = 0.8f}, .box = {.low = {1.7, 0, -1.2}, .high = {2.9, 1.2, 0}}},
};

static const struct light { vector position; double strength; } lights[] = {{{-5, 7, -6}, 0.8}, {{6, 4, -3}, 0.3}};

// Tracing.

typedef struct {
    const shape *shape;
    double distance;
} hit;

static unsigned long rays_cast;

static hit nearest(ray sight) {
    hit best = {NULL, INFINITY};
    rays_cast++;
    for (const shape *it = scene; it != scene + COUNT(scene); it++) {
        double distance = it->geometry->distance(it, sight);
        if (distance < best.distance) best = (hit){it, distance};
    }
    return best;
}

static double power(double base, int exponent) {
    double result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return result;
}

static double trace(ray sight, int bounces) {
    hit found = nearest(sight);
    if (!found.shape || found.distance > 40) return 0.15 * fmax(sight.direction.y, 0);
    material surface = found.shape->material;
    vector point = add(sight.origin, scale(sight.direction, found.distance));
    vector normal = found.shape->geometry->normal(found.shape, point), mirrored = reflect(sight.direction, normal);
    if (surface.chequered && ((long)floor(point.x) + (long)floor(point.z)) % 2) surface.brightness /= 4;

    double light = 0.08 * surface.brightness;
    for (size_t i = 0; i < COUNT(lights); i++) {
        vector to_light = unit(subtract(lights[i].position, point));
        if (nearest((ray){point, to_light}).shape) continue;
        double glint = surface.shininess ? power(fmax(dot(mirrored, to_light), 0), surface.shininess) : 0;
        light += lights[i].strength * (surface.brightness * fmax(dot(normal, to_light), 0) + glint / 2);
    }
    return surface.mirror && bounces ? light + surface.mirror * trace((ray){point, mirrored}, bounces - 1) : light;
}

static void render(int height, int width, float image[height][width]) {
    vector eye = {0.6, 2.4, -6.5}, forward = unit(subtract((vector){0, 0.9, 0}, eye));
    vector right = unit(cross((vector){0, 1, 0}, forward)), up = cross(forward, right);
    for (int row = 0; row < height; row++)
        for (int column = 0; column < width; column++) {
            double sum = 0;
            for (int sample = 0; sample < SAMPLES * SAMPLES; sample++) {
                // A character is about twice as high as it is wide.
                double x = column + (sample % SAMPLES + 0.5) / SAMPLES - width / 2.0;
                double y = 2 * (height / 2.0 - row - (sample / SAMPLES + 0.5) / SAMPLES);
                vector aside = add(scale(right, x), scale(up, y));
                sum += trace((ray){eye, unit(add(forward, scale(aside, 1.2 / width)))}, MAX_BOUNCES);
            }
            image[row][column] = sum / (SAMPLES * SAMPLES);
        }
}

int main(int argc, char **argv) {
    static const char shades[] = " .:-=+*#%@";
    int width = argc > 1 ? atoi(argv[1]) : 96, height = width / 4 + 1;
    if (width < 1 || width > MAX_WIDTH) {
        fprintf(stderr, "the width must be from 1 to %d\n", MAX_WIDTH);
        return EXIT_FAILURE;
    }
    float image[height][width];
    render(height, width, image);

    double total = 0;
    for (int row = 0; row < height; row++) {
        for (int column = 0; column < width; column++) {
            total += image[row][column];
            putchar(shades[(int)(fmin(sqrt(image[row][column]), 0.999) * (COUNT(shades) - 1))]);
        }
        puts("|");
    }
    printf("%lu rays, mean brightness %.9f\n", rays_cast, total / (width * height));
    return EXIT_SUCCESS;
}
