#include <stdarg.h>
#include <stdlib.h>

#define IS(value, type) _Generic(value, type: true, default: false)

enum small : unsigned char;
enum small : unsigned char { FIRST, LAST [[deprecated("why, ]] not")]] = 255 };
enum wide { NARROW, WIDE = 1L << 40 };
static_assert(sizeof(enum small) == 1 && IS(FIRST, unsigned char) && sizeof NARROW == 8);

struct [[gnu::packed]] tight { char a; [[maybe_unused]] int b; };
struct fields { enum small : 2; alignas(16) bool set; };
static_assert(sizeof(struct tight) == 5 && alignof(struct fields) == 16, "layout");

constexpr int LENGTH = 1'0 + 0x1'0;
constexpr char *NOWHERE = nullptr;
int table [[gnu::aligned(64), other::thing(1, [2])]] [LENGTH];
static_assert(sizeof table == 104 && alignof(table) == 64 && IS(NOWHERE, char *) && IS(true, bool));

[[noreturn]] static void fail() { abort(); }

[[nodiscard]] static int second(...) {
    va_list list;
    __builtin_c23_va_start(list);
    return va_arg(list, int), va_arg(list, int);
}

int main() {
    constexpr long STEP = LENGTH - 25;
    typeof_unqual(STEP) count = 0;
    auto half = 0.5;
    switch (second(0, 1)) {
    case STEP:
        [[other::advice]] count = 1;
        [[fallthrough]];
    default:
        count++;
    }
    if (count != 2 || !IS(half, double) || NOWHERE != nullptr) fail();
}
