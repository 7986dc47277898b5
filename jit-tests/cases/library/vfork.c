// The child shares its parent's memory, and leaves calls unfinished.
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static void become(const char *status) {
    char script[16];
    snprintf(script, sizeof script, "exit %s", status);
    execl("/bin/sh", "sh", "-c", script, (char *)0);
    _exit(100);
}

int main(void) {
    volatile int children = 0;
    int statuses[3], sum = 0;
    for (int turn = 0; turn < 3; turn++) {
        pid_t child = vfork();
        if (child == 0) {
            children++;
            become(turn ? "4" : "9");
        }
        waitpid(child, &statuses[turn], 0);
        sum += WEXITSTATUS(statuses[turn]);
    }
    printf("%d %d\n", children, sum);
}
