// What gcc accepts with a warning has gcc's meaning, in a unit that shows no other sign of GNU C.
// exits: 0
int one(void) { return 1; }

static zero;

int main(void) {
    char text[] = "\y\(";
    char *end = text + 2;
    long address = end;
    char *start = address - 2;
    int (*past_one)(void) = one + 1;
    if (*start != 'y' || start[1] != '(') return 1;
    if (past_one - one != 1 || (past_one - 1)() != 1) return 2;
    end -= start;
    if (end != 2) return 3;
    if (18446744073709551617 != 1) return 4;
    return later(zero);
}

int later(int value) { return value; }
