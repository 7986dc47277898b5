// Threads that hand blocks to each other through atomics alone, and free them at once, so that addresses recur.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, TURNS = 30000 };

struct node { struct node *next; long value; atomic_int owners; };

static _Atomic(struct node *) stack, mailbox;
static _Atomic(long *) stray;
static atomic_long total;
static long targets[2] = {1, 1};

static struct node *make(int owners) {
    struct node *node = malloc(sizeof *node);
    node->value = 1;
    atomic_init(&node->owners, owners);
    return node;
}

static void release(struct node *node) {
    if (node && atomic_fetch_sub(&node->owners, node->value) == 1) {
        total += node->value;
        free(node);
    }
}

static void drain(void) {
    for (struct node *node = atomic_exchange(&stack, NULL), *next; node; node = next) {
        next = node->next;
        release(node);
    }
}

static void *work(void *unused) {
    for (int turn = 0; turn < TURNS; turn++) {
        struct node *node = make(2);
        release(atomic_exchange(&mailbox, node));
        node->next = stack;
        while (!atomic_compare_exchange_weak(&stack, &node->next, node)) {}
        if (turn % 3 == 0)
            drain();
        if (atomic_exchange(&stray, &targets[turn % 2] + 1000)[-1000] != 1)
            abort();
    }
    return unused;
}

int main(void) {
    pthread_t threads[THREADS];
    stray = targets + 1000;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    drain();
    release(mailbox);
    printf("%ld\n", total);
}
