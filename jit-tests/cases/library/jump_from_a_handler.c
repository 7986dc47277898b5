// A timer's handler jumps out of code that is starting and ending locals.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

static sigjmp_buf again;
static volatile sig_atomic_t jumps, is_armed;

static int put(int *to, int value) { return *to = value; }
static int (*volatile store)(int *, int) = put;

static int sum(int depth) {
    int small[3], large[100];
    {
        int varying[depth + 1];
        store(varying, store(large, store(small, depth)));
    }
    return depth ? sum(depth - 1) + *small : 0;
}

static void leave(int signal) {
    if (!is_armed) return;
    is_armed = 0, jumps++;
    siglongjmp(again, signal);
}

int main(void) {
    int kept;
    store(&kept, 7);
    signal(SIGALRM, leave);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    sigsetjmp(again, 1);
    for (is_armed = 1; jumps < 2000;)
        if (sum(10) != 55) return 1;
    is_armed = 0;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("%d\n", kept); // prints: 7
}
