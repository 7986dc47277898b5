// An address that is computed from a pointer regains what lies there, which need not be that pointer's allocation.
#include <stdint.h>
#include <stdlib.h>

__attribute__((noinline)) static char *moved(char *from, intptr_t by) { return (char *)((uintptr_t)from + by); }

int rounded(void) { char *block = calloc(1, 64); block[32] = 7; return *(char *)(((uintptr_t)block + 33) & ~15ul); } // run: rounded => i32 7
int in_a_local(void) { char own[4] = {1, 2, 3, 4}; return *moved(own, 2); } // run: in_a_local => i32 3
int in_another(void) { char *one = calloc(1, 8), *other = calloc(1, 16); return moved(one, (intptr_t)other - (intptr_t)one)[15]; } // run: in_another => i32 0
int from_the_end(void) { char *block = calloc(1, 8); return moved(block, 8)[-1]; } // run: from_the_end => i32 0
int too_far(void) { char *block = calloc(1, 8); return moved(block, 4)[4]; } // run: too_far => trap: pointer range is outside its allocation
int freed(void) { char *block = calloc(1, 8); free(block); return *moved(block, 1); } // run: freed => trap: pointer has no tracked allocation provenance
