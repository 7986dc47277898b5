// A local ends with its block, however that is left.
static int *kept;

static int keep(int *cell) { return *(kept = cell); }

// run: left 0 => trap: allocation lifetime has ended
// run: left 1 => trap: allocation lifetime has ended
// run: left 2 => trap: allocation lifetime has ended
// run: left 3 => trap: allocation lifetime has ended
// run: left 4 => trap: allocation lifetime has ended
// run: left 5 => i32 7
int left(int how) {
    void *away = &&out;
    do {
        int cell = 7;
        keep(&cell);
        if (how == 0) break;
        if (how == 1) continue;
        if (how == 2) goto out;
        if (how == 3) goto *away;
        if (how == 5) return *kept;
    } while (0);
out:
    return *kept;
}

int earlier_turn(void) {
    for (int turn = 0;; turn++) {
        int cells[2] = {1, 2};
        if (turn) return *kept; // run: earlier_turn => trap: allocation lifetime has ended
        keep(cells);
    }
}

int literal(int yes) {
    if (yes) keep((int[]){1, 2});
    return *kept; // run: literal 1 => trap: allocation lifetime has ended
}

// run: in_an_expression 0 => i32 8
int in_an_expression(int use) {
    int sum = 1 + ({ int cell = 7; keep(&cell); cell; });
    return use ? *kept : sum; // run: in_an_expression 1 => trap: allocation lifetime has ended
}

// run: back_before_its_declaration => i32 7
int back_before_its_declaration(void) {
    int turn = 0;
    {
    again:
        if (turn++) return *kept;
        int cell = 7;
        keep(&cell);
        goto again;
    }
}

// run: entered 0 => i32 7
// run: entered 1 => i32 7
// run: entered 2 => i32 7
int entered(int how) {
    if (how == 2) goto inside;
    switch (how) {
        int cell;
    case 0:
    case 1:
    inside:
        cell = 7;
        return keep(&cell);
    }
    return 0;
}

// Jumps that end many locals share their code.
// run: many 0 0 => i32 111
// run: many 1 0 => i32 110
// run: many 2 0 => i32 100
// run: many 3 0 => i32 0
// run: many 1 1 => trap: allocation lifetime has ended
// run: many 3 1 => trap: allocation lifetime has ended
int many(int how, int use) {
    int path = 0;
    {
        int outer = 0;
        keep(&outer);
        {
            int a = 1, b = 2, c = 3, d = 4, e = 5;
            keep(&a), keep(&b), keep(&c), keep(&d), keep(&e);
            if (how == 1) goto near;
            if (how == 2) goto further;
            if (how == 3) goto far;
        }
        path += 1;
    near:
        path += 10;
    further:
        path += 100 + outer;
    }
far:
    return use ? *kept : path;
}
