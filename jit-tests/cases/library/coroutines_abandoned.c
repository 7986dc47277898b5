// A coroutine that never finishes loses its locals with its stack, and those that still run keep theirs.
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

enum { STACK_SIZE = 1 << 16 };
static ucontext_t scheduler, *running;

static void count(void) {
    int counts[500] = {0}, *volatile last = &counts[499];
    for (ucontext_t *own = running; ++*last < 2000;) swapcontext(own, &scheduler);
    printf("%d\n", *last);
}

static void make(ucontext_t *context) {
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE};
    context->uc_link = &scheduler;
    makecontext(context, count, 0);
}

int main(void) {
    ucontext_t lasting, brief;
    make(&lasting);
    for (int round = 0; round < 2000; round++) {
        make(&brief);
        void *stack = brief.uc_stack.ss_sp;
        swapcontext(&scheduler, running = &brief);
        free(stack);
        swapcontext(&scheduler, running = &lasting);
    }
}
