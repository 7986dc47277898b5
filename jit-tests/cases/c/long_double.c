// `long double` among the C library, against cc's build.
#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const long double table[] = {
    0.1L, -1e4000L, 0x1.8p-16400L, LDBL_MAX, LDBL_MIN, LDBL_EPSILON, 1.0L / 3, 18446744073709551615u, -0.0L, 0.1,
    0.1f, -HUGE_VALL, .5e1L, 1e-5000L, (1 + LDBL_EPSILON) * 3 - 3, (long)-7.9L,
};
static struct { char tag; long double value; } tagged = {'t', 2.5L};
static const double narrowed = 0.1L;

static long double sum(int count, ...) {
    va_list list;
    va_start(list, count);
    long double total = 0;
    while (count--)
        total += va_arg(list, int) * va_arg(list, long double);
    va_end(list);
    return total;
}

static void classify(long double x) {
    printf("%La %Lg: %d %d %d %d %d %d %d\n", x, fabsl(x), fpclassify(x), !!isnan(x), isinf(x), !!isfinite(x),
           !!isnormal(x), !!signbit(x), !x);
}

int main(void) {
    for (size_t at = 0; at < sizeof table / sizeof *table; at++)
        classify(table[at]);
    classify(__builtin_nanl(""));
    printf("%zu %zu %Lf %a\n", sizeof tagged, _Alignof(long double), tagged.value++, narrowed);
    printf("%.20Lg\n", sum(3, 1, 0.1L, 2, 0.2L, 3, tagged.value));

    char *end;
    long double parsed = strtold("1.0000000000000000002rest", &end), scanned, whole;
    int exponent;
    printf("%.20Lf %s %d\n", parsed, end, parsed > 1 && (double)parsed == 1);
    // These write ten bytes, and leave the padding unset.
    sscanf("2.75", "%Lf", &scanned);
    long double *copy = malloc(sizeof *copy);
    memcpy(copy, &parsed, 10);
    long double moved = *copy;
    printf("%La %La %La\n", scanned * 2, *copy - 1, moved);
    free(copy);

    long double fraction = modfl(scanned, &whole), mantissa = frexpl(scanned, &exponent);
    printf("%Lg %Lg %Lg %d\n", fraction, whole, mantissa, exponent);
    printf("%La %La %La %ld\n", sqrtl(scanned), __builtin_fmodl(scanned, 0.5L), ldexpl(scanned, 9000), lroundl(scanned));
    long double (*volatile function)(long double, long double) = copysignl;
    for (int turn = 0; turn < 20; turn++)
        function(scanned, -1);
    printf("%Lg %Lg\n", function(scanned, -1), __builtin_fmal(scanned, 2, 1));
    return 0;
}
