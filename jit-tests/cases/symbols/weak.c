#include <stdio.h>
#include <string.h>

int absent(const char *) __attribute__((weak));
int absent_variadic(const char *, ...) __attribute__((weak));
extern int absent_number;
#pragma weak absent_number
static int reference(const char *) __attribute__((weakref("also_absent")));
static size_t length(const char *) __attribute__((weakref, alias("strlen")));

int (*const stored)(const char *) = absent;
int *stored_number = &absent_number;

__attribute__((weak)) int first(const char *text) { return text[0]; }
__attribute__((weak)) const char *names[] = {"one", "two"};
__attribute__((weak)) int counter;
__attribute__((weak)) long getline(char **line, size_t *room, FILE *stream) { return line ? 1 : 2; }

int main(void) {
    printf("%d %d %d %d\n", !absent, absent_variadic ? absent_variadic("", 1) : 7, &absent_number && 1, !!reference);
    printf("%d %d %zu\n", stored == 0, stored_number == 0, length("four"));
    char own[] = "z";
    counter += first(own) + first(names[1]) + getline(0, 0, 0);
    names[0] = own;
    printf("%d %c\n", counter, names[0][0]);
}
