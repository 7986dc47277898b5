_Noreturn static void stop(void) {}

int main(void) {
    stop(); // traps: "a `noreturn` function has returned"
}
