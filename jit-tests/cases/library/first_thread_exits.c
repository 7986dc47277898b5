// Exit handlers see the thread-local storage of the first thread, also after it has called `pthread_exit`.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static _Thread_local int level = 1;
static void show(void) { printf("%d\n", level); }

int main(void) {
    atexit(show);
    level = 9;
    pthread_exit(0);
}
