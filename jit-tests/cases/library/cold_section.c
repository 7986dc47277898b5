// A section that only keeps rare code apart changes nothing.
#include <stdio.h>

__attribute__((section("text_setup"))) int answer(void) { return 42; }

int main(void) { printf("%d\n", answer()); }
