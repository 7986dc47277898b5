// A check in a loop adds no access to memory that a program reaches as volatile or atomic. A guarded page counts them.
#define _GNU_SOURCE
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

#define APART __attribute__((noinline))

enum { PAGE = 4096, SINGLE_STEP = 0x100 };
struct pair { long bits, more; };

static long *page;
static volatile sig_atomic_t accesses, zeros;

// Lets one instruction through.
static void on_signal(int number, siginfo_t *info, void *context) {
    accesses += number == SIGSEGV;
    zeros += number == SIGTRAP && !*page;
    mprotect(page, PAGE, number == SIGSEGV ? PROT_READ | PROT_WRITE : PROT_NONE);
    greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    *flags = number == SIGSEGV ? *flags | SINGLE_STEP : *flags & ~SINGLE_STEP;
}

#define COUNTED(name, type, access) \
    APART static void name(type *at, struct pair *own, int turns) { \
        for (int turn = 0; turn < turns; turn++) access; \
    }

COUNTED(load, volatile long, own[turn & 1].bits += *at)
COUNTED(store, volatile long, *at = turn + 1)
COUNTED(load_atomically, atomic_long, own[turn & 1].bits += atomic_load_explicit(at, memory_order_relaxed))
COUNTED(store_atomically, atomic_long, atomic_store_explicit(at, turn + 1, memory_order_relaxed))
COUNTED(store_struct, volatile struct pair, *at = own[turn & 1])

#define REPORT(name) (accesses = 0, name((void *)page, own, turns), printf(#name ": %d\n", accesses))

int main(void) {
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    struct pair own[2] = {{1, 2}, {3, 4}};
    volatile int turns = 10;
    page = mmap(0, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &action, 0);
    sigaction(SIGTRAP, &action, 0);
    REPORT(load), REPORT(store), REPORT(load_atomically), REPORT(store_atomically);
    // A copy may take any number of moves.
    zeros = 0;
    store_struct((void *)page, own, turns);
    printf("zeros: %d\n", zeros);
}
