// Pointers pass to and from threads, which may end early.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_key_t key;
static pthread_once_t once = PTHREAD_ONCE_INIT;
struct gate { pthread_mutex_t lock; pthread_cond_t opened; int is_open; };

static void make_key(void) { pthread_key_create(&key, NULL); }
static void farewell(void *text) { puts(text); }
static void leave(void) { pthread_exit(strdup(pthread_getspecific(key))); }

static void *wait_at(void *argument) {
    struct gate *gate = argument;
    pthread_mutex_lock(&gate->lock);
    while (!gate->is_open) pthread_cond_wait(&gate->opened, &gate->lock);
    pthread_mutex_unlock(&gate->lock);
    return &gate->is_open;
}

static void *leave_early(void *name) {
    pthread_once(&once, make_key);
    pthread_setspecific(key, name);
    pthread_cleanup_push(farewell, "cleaned up");
    leave();
    pthread_cleanup_pop(0);
    return NULL;
}

static void *echo(void *number) { return number; }

int main(void) {
    struct gate gate = {.lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_t thread;
    pthread_attr_t attributes;
    void *result;
    pthread_cond_init(&gate.opened, NULL);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    pthread_create(&thread, &attributes, wait_at, &gate);
    pthread_mutex_lock(&gate.lock);
    gate.is_open = 4;
    pthread_cond_signal(&gate.opened);
    pthread_mutex_unlock(&gate.lock);
    pthread_join(thread, &result);
    printf("%d\n", *(int *)result);

    pthread_create(&thread, NULL, leave_early, "early");
    pthread_join(thread, &result);
    puts(result);
    free(result);

    pthread_create(&thread, NULL, echo, (void *)42);
    pthread_join(thread, &result);
    return (int)(long)result;
}
