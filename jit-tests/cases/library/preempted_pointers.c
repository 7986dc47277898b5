// Lock-free structures that free their nodes, while a timer switches threads between any two instructions.
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

enum { THREADS = 6, PUSHES = 100000, TURNS = 20000, GUARDS = 2, RETIRED = THREADS * GUARDS + 1 };

struct node { struct node *next; long value; };
struct link { _Atomic(struct link *) next; long value; };

static _Atomic(struct node *) stack;
static _Atomic(struct link *) head, tail, guards[THREADS * GUARDS];
static _Thread_local struct link *retired[RETIRED];
static atomic_long total;

// The node below may be freed and made anew before the exchange, which then succeeds.
static void push(void) {
    struct node *node = malloc(sizeof *node);
    *node = (struct node){stack, 1};
    while (!atomic_compare_exchange_weak(&stack, &node->next, node)) {}
}

static void drain(void) {
    for (struct node *node = atomic_exchange(&stack, NULL), *next; node; node = next) {
        next = node->next;
        total += node->value;
        free(node);
    }
}

static struct link *guarded(_Atomic(struct link *) *guard, _Atomic(struct link *) *cell) {
    struct link *link;
    do
        *guard = link = *cell;
    while (link != *cell);
    return link;
}

static void retire(struct link *link) {
    for (int i = 0; i < RETIRED; i++) {
        int is_guarded = 0;
        for (int guard = 0; guard < THREADS * GUARDS; guard++)
            is_guarded |= retired[i] && guards[guard] == retired[i];
        if (!is_guarded) {
            free(retired[i]);
            retired[i] = link;
            return;
        }
    }
    abort();
}

static void enqueue(_Atomic(struct link *) *mine) {
    struct link *link = calloc(1, sizeof *link);
    link->value = 1;
    for (int is_linked = 0; !is_linked;) {
        struct link *last = guarded(mine, &tail), *next = NULL;
        is_linked = atomic_compare_exchange_strong(&last->next, &next, link);
        atomic_compare_exchange_strong(&tail, &last, is_linked ? link : next);
    }
}

// The caller has enqueued more than it took, so the queue is not empty.
static void dequeue(_Atomic(struct link *) *mine) {
    for (;;) {
        struct link *first = guarded(mine, &head), *next = guarded(mine + 1, &first->next), *last = first;
        if (first != head)
            continue;
        atomic_compare_exchange_strong(&tail, &last, next);
        if (atomic_compare_exchange_strong(&head, &first, next)) {
            total += next->value;
            return retire(first);
        }
    }
}

static void *work(void *mine) {
    for (int turn = 0; turn < PUSHES; turn++) {
        push();
        if (turn % 2)
            drain();
    }
    for (int turn = 0; turn < TURNS; turn++) {
        enqueue(mine);
        dequeue(mine);
    }
    return NULL;
}

static void yield(int signal) {
    sched_yield();
}

int main(void) {
    pthread_t threads[THREADS];
    head = tail = calloc(1, sizeof(struct link));
    signal(SIGALRM, yield);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, &guards[i * GUARDS]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("%ld\n", total);
}
