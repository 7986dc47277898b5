// Makes so many calls of `turn`. That lies in another file, so that neither call is inlined.
#include <stdio.h>
#include <stdlib.h>

long turn(long x);

void add_one(long *cell) { *cell += 1; }

int main(int count, char **words) {
    long x = 0;
    for (long left = atol(words[1]); left > 0; left--) x = turn(x);
    printf("%ld", x);
}
