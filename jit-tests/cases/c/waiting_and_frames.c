#include <stdio.h>

static char *top;

__attribute__((noinline)) static int deepest(int depth) {
    if (top - (char *)__builtin_frame_address(0) > 4096)
        return depth;
    volatile int below = deepest(depth + 1);
    return below;
}

static int at_last(unsigned long limit) {
    return (unsigned long)__builtin_frame_address(0) < limit ? 1 : at_last(limit);
}

__attribute__((noinline)) static void *caller(void) { return __builtin_return_address(0); }

int main(void) {
    top = __builtin_frame_address(0);
    int depth = deepest(0), kept = 5;
    kept += at_last((unsigned long)top - 1000);
    __asm__ volatile("pause");
    __asm__ volatile("rep; nop" ::: "memory");
    __asm__ volatile("nop\n\tnop # twice" : "+r"(kept));
    __asm__(".p2align 4,,15\n.balign 8");
    __asm__ volatile("mfence" ::: "memory");
    __asm__ volatile("lock; addl $0, -4(%%rsp)" ::: "memory", "cc");
    __builtin_ia32_pause();
    printf("%d %d %d\n", depth > 4 && depth < 300, kept, caller() != NULL);
}
