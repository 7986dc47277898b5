// No float operation is folded, merged, dropped, or moved across a change of the environment.
#include <fenv.h>
#include <math.h>
#include <stdio.h>

#pragma STDC FENV_ACCESS ON

static const double at_start = 1.0 / 3;

static double third(double x) { return x / 3; }

int main(int count, char **arguments) {
    static const int modes[] = {FE_DOWNWARD, FE_UPWARD};
    double one = count, results[2][9];
    long double extended[2];
    for (int at = 0; at < 2; at++) {
        fesetround(modes[at]);
        double kept = third(one), zero = one - one, root = sqrt(one + 1);
        float narrowed = 0.1;
        results[at][0] = 1.0 / 3;
        results[at][1] = 9007199254740993;
        results[at][2] = ((__int128)count << 100) + 1;
        results[at][3] = 1 + 0x1p-80 > 1 ? 1 : 0;
        long double quotient = 1.0L / 3;
        fesetround(FE_TONEAREST);
        results[at][4] = kept, results[at][5] = zero, results[at][6] = root, results[at][7] = narrowed;
        results[at][8] = at_start, extended[at] = quotient;
    }
    for (int at = 0; at < 9; at++)
        printf("%a %a\n", results[0][at], results[1][at]);
    // prints: 0x1.5555555555555p-2 0x1.5555555555556p-2
    // prints: 0x1p+53 0x1.0000000000001p+53
    // prints: 0x1p+100 0x1.0000000000001p+100
    // prints: 0x0p+0 0x1p+0
    // prints: 0x1.5555555555555p-2 0x1.5555555555556p-2
    // prints: -0x0p+0 0x0p+0
    // prints: 0x1.6a09e667f3bccp+0 0x1.6a09e667f3bcdp+0
    // prints: 0x1.999998p-4 0x1.99999ap-4
    // prints: 0x1.5555555555555p-2 0x1.5555555555555p-2
    printf("%La %La\n", extended[0], extended[1]); // prints: 0xa.aaaaaaaaaaaaaaap-5 0xa.aaaaaaaaaaaaaabp-5

    feclearexcept(FE_ALL_EXCEPT);
    double unused = one / 0;
    printf("%d\n", fetestexcept(FE_ALL_EXCEPT) == FE_DIVBYZERO); // prints: 1
    return 0;
}
