// Runs a program one instruction at a time, and prints after its output how many ran between two `SIGUSR1`.
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words) {
    if (count < 2) return 2;
    pid_t child = fork();
    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0) execv(words[1], words + 1);
        perror(words[1]);
        return 2;
    }
    long steps = 0;
    int status, is_counting = 0;
    while (waitpid(child, &status, 0) == child) {
        if (WIFEXITED(status)) {
            printf(" %ld", steps);
            return WEXITSTATUS(status);
        }
        if (!WIFSTOPPED(status)) break;
        long passed = 0;
        switch (WSTOPSIG(status)) {
        case SIGUSR1: is_counting = !is_counting; break;
        case SIGTRAP: steps += is_counting; break;
        default: passed = WSTOPSIG(status);
        }
        if (ptrace(is_counting ? PTRACE_SINGLESTEP : PTRACE_CONT, child, 0, passed) != 0) break;
    }
    fprintf(stderr, "%s could not be followed to its end\n", words[1]);
    return 2;
}
