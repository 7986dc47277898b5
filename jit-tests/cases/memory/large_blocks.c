// The states of large blocks are mapped lazily, but never so that the process meets a limit of the kernel.
// prints: few mappings
// prints: status 0
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int mappings(void) {
    FILE *file = fopen("/proc/self/maps", "r");
    int lines = 0;
    for (int next; (next = getc(file)) != EOF;) lines += next == '\n';
    fclose(file);
    return lines;
}

static int in_child(void (*work)(void)) {
    int status;
    if (fork() == 0) work(), _exit(0);
    wait(&status);
    return status;
}

static void hold_many(void) {
    int before = mappings();
    for (int count = 0; count < 130; count++) ((volatile char *)malloc(2 << 20))[count] = 1;
    if (mappings() - before > 2000) _exit(1);
}

static void under_a_limit_on_files(void) {
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096});
    *(volatile char *)malloc(3 << 20) = *(volatile char *)malloc(9 << 20) = 1;
}

int main(void) {
    int many = in_child(hold_many), limited = in_child(under_a_limit_on_files);
    printf("%s mappings\nstatus %d\n", many ? "many" : "few", limited);
}
