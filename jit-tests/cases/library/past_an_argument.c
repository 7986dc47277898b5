#include <string.h>

int main(int argc, char **argv) {
    return argv[0][strlen(argv[0]) + 1]; // traps: pointer range is outside its allocation
}
