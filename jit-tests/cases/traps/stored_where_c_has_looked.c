// A pointer keeps its authority in an exposed block, whether or not its target has anything left to expose.
#include <arpa/inet.h>
#include <stdlib.h>

struct box { unsigned address; char *seen, *fresh, *stray, *null; void (*call)(void); };

__attribute__((noinline)) static void fill(struct box *box, char *seen, char *fresh) {
    box->seen = seen + 1;
    box->fresh = fresh;
    box->stray = seen - 100;
    box->null = NULL;
    box->call = abort;
}

int main(void) {
    struct box *box = malloc(sizeof *box);
    char *seen = malloc(4);
    inet_pton(AF_INET, "1.1.1.1", &box->address);
    inet_pton(AF_INET, "1.1.1.1", seen);
    for (int turn = 0; turn < 2; turn++)
        fill(box, seen, malloc(4));
    if (box->seen[2] + box->stray[100] != 2 || box->fresh[0] || box->null || box->call != abort)
        box->call();
    return box->seen[3]; // traps: pointer range is outside its allocation
}
