// Defining variadic functions, copying a list, and handing one to the C library.
// exits: 0
#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct pair { double weight; int count; };
struct large { long values[4]; };

static double total(const char *kinds, va_list list) {
    double sum = 0;
    for (; *kinds; kinds++) {
        switch (*kinds) {
        case 'i': sum += va_arg(list, int); break;
        case 'd': sum += va_arg(list, double); break;
        case 'p': sum += *va_arg(list, int *); break;
        case 'f': sum += va_arg(list, int (*)(const char *, const char *))("a", "a"); break;
        case 'w': sum += va_arg(list, __int128) >> 64; break;
        case 'l': sum += va_arg(list, struct large).values[3]; break;
        default: {
            struct pair pair = va_arg(list, struct pair);
            sum += pair.weight * pair.count;
        }
        }
    }
    return sum;
}

static double twice(const char *kinds, ...) {
    va_list list, copy;
    va_start(list, kinds);
    va_copy(copy, list);
    double sum = total(kinds, list) + total(kinds, copy);
    va_end(copy);
    va_end(list);
    return sum;
}

static int format(char *line, size_t room, const char *pattern, ...) {
    va_list list;
    va_start(list, pattern);
    int length = vsnprintf(line, room, pattern, list);
    va_end(list);
    return length;
}

int main(void) {
    int five = 5;
    double (*indirect)(const char *, ...) = twice;
    assert(twice("") == 0 && indirect("idpf", (char)1, 0.5f, &five, strcmp) == 13);
    assert(twice("iiiiiiidddddddddd", 1, 1, 1, 1, 1, 1, 1, 1., 1., 1., 1., 1., 1., 1., 1., 1., 1.) == 34);
    assert(twice("siwl", (struct pair){1.5, 2}, 1, (__int128)4 << 64, (struct large){{[3] = 2}}) == 20);

    char line[32];
    assert(format(line, sizeof line, "%s %d %.1f", "text", -3, 2.5) == 11 && strcmp(line, "text -3 2.5") == 0);
    return 0;
}
