int main(void) {
    int count = 4, *kept;
    while (1) {
        int cells[count];
        cells[0] = 1;
        kept = cells;
        break;
    }
    return *kept; // traps: allocation lifetime has ended
}
