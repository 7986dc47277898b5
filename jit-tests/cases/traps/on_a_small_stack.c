// The smallest stack of a thread has room to enter, and to trap.
// prints: entered
#include <pthread.h>
#include <stdio.h>

static void *run(void *nothing) {
    puts("entered");
    return *(void **)nothing; // traps: null pointer access
}

int main(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 16384);
    pthread_create(&thread, &attributes, run, NULL);
    pthread_join(thread, NULL);
}
