// No thread of the compiler takes a signal that the program has blocked. The sums are enough code for threads to start.
// prints: 1 1 1
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define TEN(code) code code code code code code code code code code
#define SUM(name) \
    __attribute__((noinline)) static int name(volatile int *one) { return TEN(TEN(TEN(*one +))) 0 == 1000; }
SUM(first)
SUM(second)

int main(void) {
    sigset_t set;
    int number, one = 1;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGUSR1);
    usleep(20000);
    sigwait(&set, &number);
    printf("%d %d %d\n", number == SIGUSR1, first(&one), second(&one));
}
