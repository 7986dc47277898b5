// A stream that takes nothing holds up neither the report, nor the other streams, nor the end. No handler runs.
// prints: buffered
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static sigjmp_buf back;
static int *volatile nothing;

static void escape(int number) { siglongjmp(back, number); }

int main(void) {
    static char block[4096];
    int ends[2];
    fputs("buffered\n", fdopen(dup(1), "w"));
    pipe(ends);
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    while (write(ends[1], block, sizeof block) > 0) {}
    fcntl(ends[1], F_SETFL, 0);
    fputs("stuck", fdopen(ends[1], "w"));
    if (sigsetjmp(back, 1)) _exit(1);
    signal(SIGALRM, escape);
    ualarm(500000, 0);
    return *nothing; // traps: null pointer access
}
