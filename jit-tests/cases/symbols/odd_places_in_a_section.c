// Items of a section lie close together, so one may start within a word.
#include <stdio.h>
#include <string.h>

#define CLOSE __attribute__((used, section("close")))

char first[3] CLOSE = "ab";
char second[29] CLOSE = "cd";
short third[7] CLOSE = {1};
int fourth[5] CLOSE = {2};

int main(void) {
    const char *text = "text", *moved;
    for (int at = 0; at + sizeof text <= sizeof second; at++) {
        memcpy(second + at, &text, sizeof text);
        memcpy(&moved, second + at, sizeof moved);
        third[at % 7] += moved[at % 4];
        fourth[at % 5] += third[at % 7];
    }
    printf("%s %d %d\n", first, third[6], fourth[4]);
}
