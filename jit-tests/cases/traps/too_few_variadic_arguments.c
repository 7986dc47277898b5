#include <stdarg.h>

static int sum(int count, ...) {
    va_list list;
    va_start(list, count);
    int total = 0;
    while (count--) total += va_arg(list, int); // traps: pointer range is outside its allocation
    return total;
}

int main(void) { return sum(3, 1, 2); }
