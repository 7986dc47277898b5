// Threads that keep to their own bytes, while what they share is handed to unknown C or summed by a loop.
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/uio.h>

enum { BUFFERS = 64, WORDS = 1 << 14 };

struct value { char *name; union { char *text; long number; }; long more[10]; };
struct padded { char tag; long number; };
struct shared { unsigned address, *words; struct iovec vector; struct value value; char *buffers[BUFFERS]; };
struct summed { struct padded padded; long numbers[4096]; };

static struct shared *shared;
static struct summed *summed;
static pthread_barrier_t barrier;
static atomic_int is_done, arrivals;
static unsigned *_Atomic for_the_handler;

static void require(int holds) {
    if (!holds)
        abort();
}

static void fill_by_c(unsigned *word) {
    inet_pton(AF_INET, "1.1.1.1", word);
    require(*word == 0x01010101);
}

__attribute__((noinline)) static void assign(void *to, const void *from, size_t size) {
    memcpy(to, from, size);
}

__attribute__((noinline)) static long sum(const long *numbers, int count) {
    long total = 0;
    for (int i = 0; i < count; i++)
        total += numbers[i];
    return total;
}

static void *copies_a_neighbour(void *is_second) {
    struct value *values = calloc(2, sizeof *values);
    values[0].name = values[1].name = values[0].text = "text";
    while (is_second && !is_done)
        fill_by_c(&shared->address);
    for (int turn = 0; !is_second && turn < 500000; turn++)
        assign(&shared->value, &values[turn % 2], sizeof *values);
    is_done |= !is_second;
    return NULL;
}

static void *frees_what_is_reached(void *is_second) {
    for (int turn = 0; turn < 300; turn++) {
        if (!is_second) {
            shared = calloc(1, sizeof *shared);
            for (int i = 0; i < BUFFERS; i++)
                shared->buffers[i] = malloc(i % 2 ? 3000 : 97);
        }
        pthread_barrier_wait(&barrier);
        if (is_second)
            fill_by_c(&shared->address);
        for (int i = 0; !is_second && i < BUFFERS; i++) {
            free(i % 3 ? shared->buffers[i] : realloc(shared->buffers[i], 1500));
            char *own = memset(malloc(3007), 1, 3007);
            require(own[3000] == 1);
            free(own);
        }
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static void *exposes_at_once(void *is_second) {
    for (int turn = 0; turn < 300; turn++) {
        if (!is_second) {
            shared = calloc(1, sizeof *shared);
            shared->words = malloc(WORDS * sizeof *shared->words);
        }
        pthread_barrier_wait(&barrier);
        fill_by_c(is_second || turn % 2 ? &shared->words[WORDS - 1 - !is_second] : &shared->address);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

// Both threads go on within a few instructions of each other.
static void meet(int round) {
    arrivals++;
    for (int spins = 1; arrivals < 2 * round; spins++)
        if (spins % 1000 == 0)
            sched_yield();
}

static void *stores_while_exposed(void *is_second) {
    int zeros = open("/dev/zero", O_RDONLY);
    for (int turn = 0; turn < 3000; turn++) {
        char *byte = is_second ? NULL : malloc(1);
        if (!is_second)
            shared = calloc(1, sizeof *shared);
        meet(2 * turn + 1);
        for (volatile int delay = 0; !is_second && delay < turn % 200; delay++) {}
        if (is_second)
            fill_by_c((unsigned *)&shared->buffers[BUFFERS - 1]);
        else
            shared->vector = (struct iovec){byte, 1};
        meet(2 * turn + 2);
        require(is_second || readv(zeros, &shared->vector, 1) == 1 && *byte == 0);
    }
    return NULL;
}

static void is_interrupted(void) {
    for (int turn = 0; turn < 1000; turn++) {
        unsigned *words = malloc(WORDS * sizeof *words);
        for_the_handler = &words[WORDS - 1];
        fill_by_c(words);
        for_the_handler = NULL;
        free(words);
    }
}

static void *sums_beside_padding(void *is_second) {
    struct padded *unset = malloc(sizeof *unset), zeros;
    memset(&zeros, 0, sizeof zeros);
    while (is_second && !is_done)
        require(sum(summed->numbers, 4096) == 0);
    for (int turn = 0; !is_second && turn < 500000; turn++) {
        assign(&summed->padded, unset, sizeof *unset);
        assign(&summed->padded, &zeros, sizeof zeros);
        require(sum((long *)&summed->padded, 2) == 0);
    }
    is_done |= !is_second;
    return NULL;
}

static void in_two_threads(void *work(void *)) {
    pthread_t second;
    is_done = 0;
    pthread_create(&second, NULL, work, &second);
    work(NULL);
    pthread_join(second, NULL);
}

static void yield(int signal) {
    if (for_the_handler)
        fill_by_c(for_the_handler);
    sched_yield();
}

int main(void) {
    shared = calloc(1, sizeof *shared);
    summed = calloc(1, sizeof *summed);
    pthread_barrier_init(&barrier, NULL, 2);
    signal(SIGALRM, yield);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    is_interrupted();
    in_two_threads(copies_a_neighbour);
    in_two_threads(frees_what_is_reached);
    in_two_threads(exposes_at_once);
    in_two_threads(stores_while_exposed);
    in_two_threads(sums_beside_padding);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    puts("done");
}
