static int twice(int x) { return 2 * x; }

int main(void) {
    double (*wrong)(double) = (double (*)(double))twice;
    wrong(1.0); // traps: function pointer signature does not match its target
    return 0;
}
