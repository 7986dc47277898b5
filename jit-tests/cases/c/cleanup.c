// The cleanup attribute, on every way out of a scope.
// prints: b a | c | d | e 5
#include <stdio.h>

#define NOTED(name) __attribute__((cleanup(note))) char name = #name[0]

static void note(char *letter) { printf("%c ", *letter); }
static void spoil(int *number) { *number = 0; }

static int returns(void) {
    NOTED(e);
    __attribute__((cleanup(spoil))) int result = 5;
    return result;
}

int main(void) {
    { NOTED(a); NOTED(b); }
    printf("| ");
    for (;;) { NOTED(c); break; }
    printf("| ");
    { NOTED(d); goto out; }
out:
    printf("| ");
    printf("%d\n", returns());
}
