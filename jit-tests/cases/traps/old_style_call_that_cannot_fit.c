int half();

int main(void) {
    return half(4); // traps: function pointer signature does not match its target
}

int half(double value) { return value / 2; }
