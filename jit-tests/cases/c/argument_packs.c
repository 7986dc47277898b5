#include <error.h>
#include <stdio.h>

#define INLINE static inline __attribute__((always_inline))

static const char *prefix = "> ";

INLINE int say(const char *format, ...) {
    printf("%s%d: ", prefix, __builtin_va_arg_pack_len());
    return printf(format, __builtin_va_arg_pack());
}

INLINE int say_after(int first, const char *format, ...) { return say(format, first, __builtin_va_arg_pack()); }

int main(int count, char **words) {
    const char *prefix = "hidden";
    say("nothing\n");
    say("%s %c %.1f\n", prefix, (char)'x', 1.5f);
    say("%ld\n", 1L << 40);
    say_after(say_after(1, "%d\n"), "%d %s\n", "more");
    void (*volatile report)(int, int, const char *, ...) = error;
    if (count > 5) error(1, 0, "%s", words[1]), report(1, 0, "again");
    return 0;
}

// prints: > 0: nothing
// prints: > 3: hidden x 1.5
// prints: > 1: 1099511627776
// prints: > 1: 1
// prints: > 2: 2 more
