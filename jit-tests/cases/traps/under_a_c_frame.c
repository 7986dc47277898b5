#include <stdio.h>
#include <stdlib.h>

static int compare(const void *left, const void *right) {
    return ((const int *)left)[8] - *(const int *)right; // traps: pointer range is outside its allocation
}

int main(void) {
    int numbers[] = {3, 1, 2};
    puts("sorting"); // prints: sorting
    qsort(numbers, 3, sizeof *numbers, compare);
    return 0;
}
