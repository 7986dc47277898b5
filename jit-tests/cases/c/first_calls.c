// A function that is compiled at its first call disturbs nothing, wherever that call comes.
// prints: 1 2 3 4 5 6 7 8.5 9.5 10.5 11.5 12.5 13.5 14.5 15.5 16.5
// prints: errno 33, threads 4000, child 7, handler 1
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline)) static

APART void show(int a, int b, int c, int d, int e, int f, int g, double h, double i, double j, double k, double l,
                double m, double n, double o, double p) {
    printf("%d %d %d %d %d %d %d %g %g %g %g %g %g %g %g %g\n", a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p);
}

APART int last_error(void) { return errno; }

APART long step(long count) { return count + 1; }

APART void *count(void *total) {
    for (int turn = 0; turn < 1000; turn++) *(long *)total = step(*(long *)total);
    return NULL;
}

APART int only_in_the_child(void) { return 7; }

static volatile sig_atomic_t handled;

APART void handle(int number) { handled = number == SIGUSR1; }

static int status_of_child(void) {
    int status;
    if (fork() == 0) _exit(only_in_the_child());
    wait(&status);
    return WEXITSTATUS(status);
}

APART int later(void) { return status_of_child(); }

APART void interrupt(void) {
    signal(SIGUSR1, handle);
    raise(SIGUSR1);
}

int main(void) {
    show(1, 2, 3, 4, 5, 6, 7, 8.5, 9.5, 10.5, 11.5, 12.5, 13.5, 14.5, 15.5, 16.5);
    errno = EDOM;
    int error = last_error();
    pthread_t threads[4];
    long totals[4] = {0}, total = 0;
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, count, &totals[i]);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL), total += totals[i];
    fflush(stdout);
    int status = later();
    interrupt();
    printf("errno %d, threads %ld, child %d, handler %d\n", error, total, status, handled);
}
