#include <stdio.h>
#include <stdlib.h>

static void handler(void) { puts("handler"); }
void second(void) __attribute__((constructor));

__attribute__((constructor)) static void first(void) { puts("first"), atexit(handler); }
void second(void) { puts("second"); }
__attribute__((constructor(200), destructor(200))) static void both(void) { puts("both"); }
__attribute__((constructor(150))) static int earliest(int argc, char **argv) { return puts("earliest"); }
__attribute__((destructor)) static void late(void) { puts("late"); }
__attribute__((destructor)) static void less_late(void) { puts("less late"); }
__attribute__((destructor(101))) static void last(void) { puts("last"); }

int main(void) {
    puts("main");
    exit(0);
}
