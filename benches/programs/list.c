// Builds a list of so many nodes and sums it. The walk lies between two `SIGUSR1`, for `stepper.c`.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

struct node {
    struct node *next, *previous;
    long value;
};

static long walk(struct node *n) {
    long sum = 0;
    while (n) {
        sum += n->value;
        n = n->next;
    }
    return sum;
}

struct node *volatile first;
volatile long total;

int main(int count, char **words) {
    struct node *head = 0;
    for (long value = atol(words[1]); value > 0; value--) {
        struct node *n = malloc(sizeof *n);
        n->next = head;
        n->previous = 0;
        n->value = value;
        if (head) head->previous = n;
        head = n;
    }
    first = head;
    signal(SIGUSR1, SIG_IGN);
    raise(SIGUSR1);
    total = walk(first);
    raise(SIGUSR1);
    printf("%ld", total);
}
