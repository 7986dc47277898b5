// `longjmp` out of calls, callbacks and signal handlers.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static jmp_buf target;
static sigjmp_buf from_handler;
static volatile long source = 3;
static long next(void) { return source = source * 7 % 1009; }

static int give_up(const void *left, const void *right) { longjmp(target, *(const int *)left); }
static void on_signal(int signal) { siglongjmp(from_handler, signal); }
static void descend(int depth) { char local[32]; sprintf(local, "%d", depth); depth ? descend(depth - 1) : longjmp(target, 0); }

static long keeps_values(long a, double b, const char *c) {
    long d = next(), e = next() * a;
    if (setjmp(target)) return a + b + strlen(c) + d + e;
    long p = next(), q = next(), r = next(), s = next(), t = next(), u = next(), v = next(), w = next();
    printf("%ld\n", next() + p * q + r * s + t * u + v * w);
    descend(5);
    return 0;
}

static int nests(int depth) {
    jmp_buf outer;
    memcpy(outer, target, sizeof outer);
    if (setjmp(target)) {
        memcpy(target, outer, sizeof outer);
        printf("%d ", depth);
        if (depth == 3) return depth;
        longjmp(target, 1);
    }
    if (depth) nests(depth - 1);
    longjmp(target, 1);
}

int main(void) {
    printf("%ld\n", keeps_values(next(), 2.0, "three"));
    printf("%d\n", nests(3));
    int numbers[200] = {7};
    for (volatile int round = 0; round < 1000; round++) {
        if (!setjmp(target)) qsort(numbers, 200, sizeof *numbers, give_up);
    }
    signal(SIGUSR1, on_signal);
    for (volatile int round = 0; round < 3; round++) {
        if (sigsetjmp(from_handler, 1)) printf("caught %d\n", round);
        else raise(SIGUSR1);
    }
}
