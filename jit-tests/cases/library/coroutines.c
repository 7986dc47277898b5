// Coroutines that take turns, each with locals of its own, and with callbacks and jumps in between.
#include <search.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { COUNT = 40, SIZE = 64 << 10 };
static ucontext_t scheduler, tasks[COUNT];
static int *offered[COUNT], finished;
static jmp_buf to_main, to_task;

static int compare(const void *one, const void *other) { return *(const int *)one - *(const int *)other; }

static void offer(int id, int value) {
    int cells[3] = {value, value + 1, value + 2};
    offered[id] = cells;
    swapcontext(&tasks[id], &scheduler);
    offered[id] = cells[2] == value + 2 ? NULL : offered[id];
}

static void task(int id) {
    for (int turn = 0; turn <= id % 5; turn++) offer(id, 10 * id + turn);
    finished++;
}

static void jumper(void) {
    int own[1] = {7};
    offered[0] = own;
    if (!_setjmp(to_task)) _longjmp(to_main, 1);
    printf("%d\n", *offered[0]);
}

static void prepare(ucontext_t *context, void *stack) {
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = stack, .ss_size = SIZE};
    context->uc_link = &scheduler;
}

int main(void) {
    long sum = 0;
    for (int id = 0; id < COUNT; id++) {
        prepare(&tasks[id], id % 2 ? malloc(SIZE) : mmap(0, SIZE, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        makecontext(&tasks[id], (void (*)(void))task, 1, id);
    }
    for (int round = 0; finished < COUNT; round++) {
        for (int id = 0; id < COUNT; id++) {
            if (round == 0 || offered[id]) swapcontext(&scheduler, &tasks[id]);
            size_t len = 3;
            int key = 10 * id + 2;
            if (offered[id]) sum += offered[id][1] + !lfind(&key, offered[id], &len, sizeof key, compare);
        }
        jmp_buf here;
        if (!setjmp(here)) longjmp(here, 1);
    }
    printf("%ld\n", sum);

    // `longjmp` can switch stacks too.
    static char stack[SIZE];
    static volatile int stage;
    prepare(&tasks[0], stack);
    makecontext(&tasks[0], jumper, 0);
    getcontext(&scheduler);
    if (stage++ == 0) {
        if (!_setjmp(to_main)) setcontext(&tasks[0]);
        ++*offered[0];
        _longjmp(to_task, 1);
    }
    printf("%d\n", stage);
}
