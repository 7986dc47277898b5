// A load through a kept pointer to `errno` sees what the calls that leave tracked memory alone have set.
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static volatile double minus_one = -1, number;
static volatile long turns = 20;
static volatile size_t too_much = 1ul << 60;
static void *volatile block;

static void in_a_row(int *error, double x, size_t size) {
    *error = 0;
    double y = log(x);
    int after_log = *error;
    *error = 0;
    y += sqrt(x);
    int after_sqrt = *error;
    *error = 0;
    void *first = malloc(size);
    int after_malloc = *error;
    *error = 0;
    void *second = calloc(size, 1);
    printf("%d %d %d %d\n", after_log, after_sqrt, after_malloc, *error);
    number = y;
    block = first;
    block = second;
}

static void in_loops(int *error, double x, long count) {
    long logs = 0, roots = 0;
    double y = 0;
    *error = 0;
    for (long i = 0; i < count; i++) y += log(x - i), logs += *error;
    *error = 0;
    for (long i = 0; i < count; i++) y += sqrt(x - i), roots += *error;
    printf("%ld %ld\n", logs, roots);
    number = y;
}

int main(void) {
    in_a_row(&errno, minus_one, too_much);
    in_loops(&errno, minus_one + 10, turns);
}
