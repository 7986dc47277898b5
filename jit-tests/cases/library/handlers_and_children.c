// A handler may interrupt the making of locals and blocks, and a child may start while another thread allocates.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t ticks;
static int is_over;

static long sum(long *volatile *items, int count) { return count ? **items + sum(items + 1, count - 1) : 0; }

static long with_locals(long x) {
    long a = x, b = 2 * x, *volatile both[] = {&a, &b};
    return sum(both, 2);
}

static long with_a_block(long x) {
    long *volatile block = malloc(sizeof *block);
    *block = with_locals(x);
    x = *block;
    free(block);
    return x;
}

static void tick(int signal) { ticks += with_locals(signal) == 3 * SIGPROF; }

static void *churn(void *unused) {
    while (!__atomic_load_n(&is_over, __ATOMIC_ACQUIRE))
        if (with_a_block(5) != 15) abort();
    return unused;
}

int main(void) {
    signal(SIGPROF, tick);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (long x = 0; ticks < 20; x++)
        if (with_a_block(x) != 3 * x) return 1;
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);

    pthread_t thread;
    pthread_create(&thread, NULL, churn, NULL);
    int total = 0;
    for (int i = 0, status; i < 10; i++) {
        if (fork() == 0) _exit(with_a_block(i));
        wait(&status);
        total += WEXITSTATUS(status);
    }
    __atomic_store_n(&is_over, 1, __ATOMIC_RELEASE);
    pthread_join(thread, NULL);
    printf("%d\n", total); // prints: 135
}
