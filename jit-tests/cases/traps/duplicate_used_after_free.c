#include <stdlib.h>
#include <string.h>

int main(void) {
    char *name = strdup("whale");
    free(name);
    return name[0]; // traps: allocation lifetime has ended
}
