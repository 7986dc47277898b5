// Each partial sum is inside the array only if the constant is added first.
// run: element -3 1 => i64 7
static long numbers[10] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};

long element(long back, long forth) { return *(numbers + 9 + back + forth); }
