#include <stdlib.h>
#include <ucontext.h>

static volatile int depth;
static void sink(void) { depth++, sink(), depth--; } // traps: stack overflow

int main(void) {
    static ucontext_t back, task;
    getcontext(&task);
    task.uc_stack = (stack_t){.ss_sp = malloc(64 << 10), .ss_size = 64 << 10};
    makecontext(&task, sink, 0);
    swapcontext(&back, &task);
}
