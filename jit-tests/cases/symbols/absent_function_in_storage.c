void absent(void) __attribute__((weak));
void (*stored)(void) = absent;

int main(void) {
    stored(); // traps: null*
}
