// Wrappers of threads cast a function that returns nothing, and never look at the result.
#include <pthread.h>
#include <stdio.h>

static void add(void *total) { *(int *)total += 5; }
static void *twice(void *total) { return *(int *)total *= 2, total; }

int main(void) {
    void *(*starts[])(void *) = {(void *(*)(void *))add, twice};
    int total = 1;
    for (int index = 0; index < 2; index++) {
        pthread_t thread;
        pthread_create(&thread, 0, starts[index], &total);
        pthread_join(thread, 0);
    }
    printf("%d\n", total);
}
