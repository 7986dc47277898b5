// Flushing after a trap runs none of the program's code.
// prints: buffered
#define _GNU_SOURCE
#include <stdio.h>
#include <unistd.h>

static int *volatile nothing;

static ssize_t take(void *cookie, const char *bytes, size_t len) { _exit(1); }

int main(void) {
    puts("buffered");
    fputs("x", fopencookie(NULL, "w", (cookie_io_functions_t){.write = take}));
    return *nothing; // traps: null pointer access
}
