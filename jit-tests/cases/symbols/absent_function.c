void absent(int *) __attribute__((weak));

int main(void) {
    int number = 0;
    absent(&number); // traps: null*
}
