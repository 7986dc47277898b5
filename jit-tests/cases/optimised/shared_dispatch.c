// Computed gotos share one table, and each keeps its own trap.
// prints: 42
#include <stdio.h>

#define NEXT goto *labels[*code++]

int main(void) {
    static void *const labels[] = {&&one, &&two, &&twice, &&thrice, &&negate, &&clear, &&print, &&stray};
    const char *code = "\5\1\1\2\4\0\4\2\3\6\7";
    int total;
    NEXT;
one: total += 1; NEXT;
two: total += 2; NEXT;
twice: total *= 2; NEXT;
thrice: total *= 3; NEXT;
negate: total = -total; NEXT;
clear: total = 0; NEXT;
print: printf("%d\n", total); NEXT;
stray: goto *(void *)&total; // traps: "the target of this goto is not a label of the function"
}
