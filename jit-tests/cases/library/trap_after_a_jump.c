// The jump skips the end of the handler's entry, and the trap must still find its callers.
#include <setjmp.h>
#include <signal.h>

static sigjmp_buf target;
static int *kept;

static void on_signal(int signal) {
    kept = &signal;
    siglongjmp(target, 1);
}

int main(void) {
    signal(SIGUSR1, on_signal);
    if (!sigsetjmp(target, 1)) raise(SIGUSR1);
    return *kept; // traps: allocation lifetime has ended
}
