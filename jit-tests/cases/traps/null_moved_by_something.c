static int *after(int *start, int count) {
    return start + count; // traps: null pointer access
}

int main(void) { return after(0, 0) != after(0, 1); }
