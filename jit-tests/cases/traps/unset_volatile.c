int main(int count, char **arguments) {
    volatile int flag;
    if (count > 5)
        flag = 1;
    flag; // traps: uninitialized byte at allocation offset 0
}
