// Constants, promotions, conversions and operators, folded and at run time.
// exits: 0
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define IS(type, value) _Generic((value), type: 1, default: 0)

static_assert(IS(int, 2147483647) && IS(long, 2147483648) && IS(unsigned, 0x80000000), "integer constants");
static_assert(IS(unsigned long long, 1ull) && IS(unsigned long, 0x8000000000000000), "suffixes");
static_assert(IS(int, (char)1 + (unsigned short)1) && IS(unsigned, 1 + 1u) && IS(long, 1u + 1l), "promotions");
static_assert(IS(unsigned long long, 1ul + 1ll) && IS(float, 1l + 1.f) && IS(int, 1 << 1l), "conversions");
static_assert('\377' == -1 && '\x41' == 'A' && 'ab' == 0x6162 && 010 == 8 && 0b101 == 5, "spellings");
static_assert(-7 / 2 == -3 && -7 % 2 == -1 && -1 >> 1 == -1 && !(-1 < 1u), "folding");

static int opaque(int value) { return value; }

int main(void) {
    int most = opaque(INT_MAX), minus_seven = opaque(-7);
    assert(most + 1 == INT_MIN);
    assert(minus_seven / 2 == -3 && minus_seven % 2 == -1 && minus_seven >> 1 == -4);
    assert((unsigned)minus_seven / 2 == 0x7ffffffc && (unsigned)minus_seven >> 28 == 15);
    assert((unsigned long)minus_seven == ULONG_MAX - 6 && (unsigned char)minus_seven == 249);

    unsigned char small = 200;
    small += 100;
    assert(small == 44 && -small == -44 && ~small == -45);
    small <<= 3;
    assert(small-- == 96 && --small == 94);
    int whole = 7;
    whole *= 1.5;
    assert(whole == 10);

    bool flag = 0.25;
    assert(flag == 1 && (flag += 2) == 1 && (bool)opaque(256) && (bool)&flag);
    flag--;
    assert(!flag);

    assert(0x1.8p1 == 3.0 && 0.1f != 0.1 && (float)16777217 == 16777216.f && DBL_MAX > 1e308);
    assert((double)(UINT64_MAX - opaque(0)) == 0x1p64 && (uint64_t)(1e19 + opaque(0)) == 10000000000000000000u);
    assert((int)(minus_seven / 2.0) == -3 && 1 / -(double)opaque(0) < 0);
    double nan = opaque(0) / 0.0;
    assert(nan != nan && !(nan < 1) && !(nan >= 1) && nan && !!nan == 1);

    unsigned __int128 wide = (unsigned __int128)UINT64_MAX * (UINT64_MAX - opaque(0));
    assert(wide >> 64 == UINT64_MAX - 1 && (uint64_t)wide == 1 && wide / UINT64_MAX == UINT64_MAX);

    int calls = 0;
    assert((0 && ++calls) == 0 && (opaque(2) || ++calls) == 1 && (calls++, calls) == 1);
    assert((opaque(0) ? 1u : -1) > 0 && (opaque(5) ?: 9) == 5 && (opaque(0) ?: 9) == 9);
    return 0;
}
