extern int absent __attribute__((weak));

int main(void) {
    return absent; // traps: null*
}
