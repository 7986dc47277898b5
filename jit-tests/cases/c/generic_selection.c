#include <stdio.h>
#include <tgmath.h>

enum colour { RED };
enum shape { SQUARE };

#define KIND(x) _Generic(x, enum colour: "colour", enum shape: "shape", default: "other")

int main(void) {
    enum colour colour = RED;
    enum shape shape = SQUARE;
    printf("%s %s %s\n", KIND(colour), KIND(shape), KIND(RED));
    printf("%zu %zu %zu %zu\n", sizeof sqrt(4.0f), sizeof sqrt(4), sizeof pow(2.0f, 3), sizeof ldexp(2.0f, 3));
    printf("%g %g %g\n", fabs(-1.5f), fabs(-2.5), ldexp(2.0f, 3));
}
