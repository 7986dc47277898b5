// GNU's built-in functions, and the macros of the standard headers that rest on them.
// exits: 0
#include <alloca.h>
#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static_assert(__builtin_clz(1) == 31 && __builtin_popcountll(-1) == 64 && __builtin_bswap16(0x1234) == 0x3412, "");
static_assert(__builtin_types_compatible_p(const int, int) && !__builtin_types_compatible_p(long, long long), "");
static_assert(sizeof __builtin_choose_expr(1, 'a', 1.0) == 4 && __builtin_constant_p(1 + 2), "");

extern size_t measure(const char *) __asm__("strlen");

int main(void) {
    for (int bit = 0; bit < 64; bit++) {
        uint64_t one = 1ull << bit, below = one - 1;
        assert(__builtin_ctzl(one) == bit && __builtin_clzl(one | below) == 63 - bit);
        assert(__builtin_ffsl(-one) == bit + 1 && __builtin_popcountl(below) == bit);
        assert(__builtin_parityl(below) == bit % 2 && __builtin_clrsbl(below) == 63 - bit);
        assert(__builtin_bswap64(one) == 1ull << (bit ^ 56));
        assert(bit > 31 || (__builtin_clz(one) == 31 - bit && __builtin_bswap32(one) == 1u << (bit ^ 24)));
    }

    int sum;
    uint64_t product;
    assert(__builtin_add_overflow(INT_MAX, 1, &sum) && sum == INT_MIN && !__builtin_ssub_overflow(1, 3, &sum));
    assert(__builtin_mul_overflow(UINT64_MAX, UINT64_MAX, &product) && product == 1);
    assert(__builtin_add_overflow(-2, 1u, &product) && !__builtin_mul_overflow(-2, -3, &product));

    volatile double zero = 0, tiny = 1e-310;
    assert(isnan(zero / zero) && isinf(-1 / zero) && !isfinite(HUGE_VAL) && signbit(-zero) && !signbit(1.f));
    assert(fpclassify(tiny) == FP_SUBNORMAL && fpclassify((float)tiny) == FP_ZERO && fpclassify(NAN) == FP_NAN);
    assert(isnormal(1.f) && !isnormal(tiny) && isunordered(zero, NAN) && islessgreater(zero, tiny));
    assert(__builtin_fabs(-tiny) == tiny && __builtin_strlen(__func__) == 4 && measure("ab") == 2);

    char *scratch = alloca(5);
    __builtin_memcpy(scratch, "1e999", 5);
    assert(__builtin_expect(isdigit(scratch[0]) && toupper(scratch[1]) == 'E', 1));
    errno = 0;
    assert(strtol("99999999999999999999", NULL, 10) == LONG_MAX && errno == ERANGE);
    return 0;
}
