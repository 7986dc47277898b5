// The report does not wait for the locks that another thread holds.
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

static sem_t is_locked;
static int *volatile nothing;

static void *hold(void *unused) {
    flockfile(stdout);
    flockfile(stderr);
    sem_post(&is_locked);
    pause();
    return unused;
}

int main(void) {
    pthread_t thread;
    sem_init(&is_locked, 0, 0);
    pthread_create(&thread, NULL, hold, NULL);
    sem_wait(&is_locked);
    return *nothing; // traps: null pointer access
}
