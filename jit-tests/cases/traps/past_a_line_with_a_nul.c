#include <stdio.h>

int main(void) {
    char line[1000];
    fgets(line, sizeof line, fmemopen("a\0b", 3, "r"));
    if (line[2] != 'b' || line[3] != 0) return 1;
    return line[4]; // traps: uninitialized byte at allocation offset 4
}
