#include <stdlib.h>
#include <threads.h>

int main(void) {
    struct { mtx_t lock; cnd_t ready; int count; } *shared = malloc(sizeof *shared);
    mtx_init(&shared->lock, mtx_plain);
    cnd_init(&shared->ready);
    mtx_lock(&shared->lock);
    cnd_broadcast(&shared->ready);
    return shared->count + 1; // traps: uninitialized byte at allocation offset 88
}
