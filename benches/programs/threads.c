// Starts one or two threads, each of which builds and frees lists of its own. Prints the sum that each found.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 2000, NODES = 5000 };

struct node {
    struct node *next;
    long value;
};

static void *work(void *result) {
    long sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct node *head = 0;
        for (int i = 0; i < NODES; i++) {
            // One block in 500 is too large for a size class.
            struct node *n = malloc(sizeof *n + (i % 500 ? (i + round) % 8 * 16 : 2000));
            n->next = head;
            n->value = i ^ round;
            head = n;
        }
        while (head) {
            struct node *next = head->next;
            sum += head->value;
            free(head);
            head = next;
        }
    }
    *(long *)result = sum;
    return 0;
}

int main(int count, char **words) {
    int len = atoi(words[1]);
    pthread_t threads[2];
    long sums[2];
    for (int i = 0; i < len; i++)
        if (pthread_create(&threads[i], 0, work, &sums[i])) return 1;
    for (int i = 0; i < len; i++) {
        pthread_join(threads[i], 0);
        printf("%ld\n", sums[i]);
    }
}
