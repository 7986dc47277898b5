// Blocks from the library's other allocators survive a trip through an integer.
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static char *untagged(void *block) { return (char *)(((uintptr_t)block | 1) & ~(uintptr_t)1); }

int main(void) {
    const char *words[] = {"first", "second"}, **next = words;
    char *whole = strdup(*next++), *start = strndup(*next++, 3), *aligned = memalign(64, 2);
    untagged(aligned)[1] = 'x';
    printf("%s %s %c %c %c\n", whole, start, untagged(whole)[4], untagged(start)[2], aligned[1]);
    int *numbers = reallocarray(malloc(4), 2, sizeof *numbers);
    numbers[1] = 7;
    printf("%d %d\n", reallocarray(numbers, SIZE_MAX / 2 + 2, next - words) == NULL, numbers[1]);
    free(whole), free(start), free(aligned), free(numbers);
}
