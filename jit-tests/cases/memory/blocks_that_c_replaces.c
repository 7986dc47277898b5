// The C library grows a block where it is, moves it, and puts a new one where a freed one was.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void read_line(char *text, size_t capacity) {
    FILE *file = fmemopen(text, strlen(text), "r");
    char *line = malloc(capacity), *neighbour = malloc(capacity);
    long length = getline(&line, &capacity, file);
    char *copy = strdup("0123456789abcdef");
    printf("%c %c\n", line[length - 2], copy[12]);
    free(copy), free(neighbour), free(line);
    fclose(file);
}

int main(void) {
    read_line("short\n", 2);
    read_line("a line that is too long for the smallest block of the C library\n", 4);
    char *text = malloc(10);
    strcpy(text, "x");
    free(text);
    if (asprintf(&text, "%d", 123) == 3) printf("%c\n", text[1]);
    free(text);
}
