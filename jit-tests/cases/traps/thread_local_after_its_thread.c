#include <pthread.h>

static _Thread_local int own = 1;

static void *work(void *unused) { return &own; }

int main(void) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, &result);
    return *(int *)result; // traps: allocation lifetime has ended
}
