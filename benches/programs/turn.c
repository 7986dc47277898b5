// A function whose local escapes, for `local.c`.
void add_one(long *cell);

long turn(long x) {
    long cell = x;
    add_one(&cell);
    return cell;
}
