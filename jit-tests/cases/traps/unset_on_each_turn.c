int main(void) {
    int total = 0;
    for (int turn = 0; turn < 2; turn++) {
        int cells[2];
        if (turn == 0) cells[1] = 5;
        total = total +
            cells[1]; // traps: uninitialized byte at allocation offset 4
    }
    return total;
}
