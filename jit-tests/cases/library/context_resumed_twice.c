// A volatile local has its latest value when a saved context is resumed again.
// prints: resumed
// prints: resumed
// prints: 2
#include <stdio.h>
#include <ucontext.h>

static ucontext_t saved, other;
static char stack[1 << 16];
static int returns;

static void go_back(void) {
    setcontext(&saved);
}

__attribute__((noinline)) static void count(void) {
    volatile int turns = 1;
    swapcontext(&saved, &other);
    puts("resumed");
    if (!returns++) {
        turns++;
        setcontext(&saved);
        puts("not reached");
    }
    printf("%d\n", turns);
}

int main(void) {
    getcontext(&other);
    other.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&other, go_back, 0);
    count();
}
