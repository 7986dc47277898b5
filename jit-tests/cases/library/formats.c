// `printf` and `scanf` give what they give unchecked.
#define _GNU_SOURCE
#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static void say(const char *format, ...) {
    va_list list, again;
    va_start(list, format);
    va_copy(again, list);
    char *text = malloc(vsnprintf(NULL, 0, format, list) + 1);
    vsprintf(text, format, again);
    puts(text);
    va_end(list);
    va_start(list, format);
    vprintf(format, list);
}

static int scan(const char *text, const char *format, ...) {
    va_list list;
    va_start(list, format);
    return vsscanf(text, format, list);
}

int main(void) {
    char bare[3] = "abc", small[8], *made;
    int count;
    printf("%.3s|%.*s|%-*.*s|%.0s|%%|%c%n\n", bare, 2, bare, 5, 1, bare, bare + 3, 'x', &count);
    printf("%d %hhd %ld %zu %#x %.*s %ls %lc\n", count, 300, -5L, sizeof bare, 255, -1, "all", L"wide", L'w');
    printf("%3$s %1$d %2$.1f %3$.*1$s\n", 2, 0.25, "third");
    printf("%d %g %d %g %d %g %d %g %d %g %d %g %s %g %g %g %d %g\n", 1, 1., 2, 2., 3, 3., 4, 4., 5, 5., 6, 6., "7", 7., 8., 9., 10, 10.);
    say("%s %5.2f %lld\n", "list", 3.14159, 1LL << 40);
    printf("%d %s\n", snprintf(small, sizeof small, "%d", 123456789), small);
    printf("%d %s\n", snprintf(small, SIZE_MAX >> 33, "%s", "fits"), small);
    errno = ENOENT;
    printf("%d ", asprintf(&made, "%2000d %m", 1));
    printf("%s %d\n", made + 1999, errno == ENOENT);
    free(made);
    __builtin___sprintf_chk(small, 1, sizeof small, "%x", 0xbeef);
    __builtin___printf_chk(1, "%s\n", small);

    char word[5], set[4], letters[20], letter;
    short narrow;
    long wide;
    float single;
    double twice;
    void *pointer;
    wchar_t wide_word[3];
    count = sscanf("word 12 0x10 1.5 2.5 skip", "%s %hd %li %f %lf %*s", word, &narrow, &wide, &single, &twice);
    printf("%d %s %d %ld %g %g\n", count, word, narrow, wide, single, twice);
    printf("%d ", scan("]a]%z abcdefghijklmnopqrst", "%[]a]%%%c %20c%hn", set, &letter, letters, &narrow));
    printf("%s %c %.20s %d\n", set, letter, letters, narrow);
    printf("%d ", sscanf("block 4 xy", "%2$ms %1$d %3$ls", &count, &made, wide_word));
    printf("%s %d %ls\n", made, count, wide_word);
    free(made);
    printf("%d %d ", sscanf("", "%d", &count), sscanf("x", "%d%n", &count, &count));
    sprintf(letters, "%p", bare);
    sscanf(letters, "%p", &pointer);
    printf("%d %c\n", count, *(char *)pointer);
}
