#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>

static int shared = 7;
static int twice(int n) { return 2 * n; }

thread_local int visible = 100;
__thread struct { const char *text; int *number; int (*function)(int); } first = {"text", &shared, twice};
static _Thread_local const char *names[] = {"zero", "one"};
static _Thread_local _Alignas(256) char large[100000];
static _Thread_local const short fixed = 3;
static tss_t key;
static mtx_t lock;
static int farewells;

static int count(void) {
    static _Thread_local int calls;
    return ++calls;
}

static void farewell(void *counter) {
    mtx_lock(&lock);
    farewells += *(int *)counter + count();
    mtx_unlock(&lock);
}

static int work(void *turns) {
    for (int i = 0; i < *(int *)turns; i++)
        visible += count() > 0;
    large[99999] += fixed;
    names[0] = first.text++;
    tss_set(key, &visible);
    int *regained = (int *)(uintptr_t)&visible;
    return *regained + large[99999] + first.function(*first.number) + names[0][1] + names[1][0] + (uintptr_t)large % 256;
}

static void at_end(void) { printf("%d %d %s\n", visible, count(), names[0]); }

int main(void) {
    visible = 1, names[0] = "main";
    mtx_init(&lock, mtx_plain);
    tss_create(&key, farewell);
    atexit(at_end);
    for (int round = 0; round < 3; round++) {
        thrd_t threads[3];
        int turns[] = {10, 200, 3000}, result;
        for (int i = 0; i < 3; i++)
            thrd_create(&threads[i], work, &turns[i]);
        for (int i = 0; i < 3; i++) {
            thrd_join(threads[i], &result);
            printf("%d\n", result);
        }
        printf("%d %d\n", farewells, count());
    }
}
