// Storage that only ever holds numbers has no states to test. All other storage keeps them.
static int plain[4], copy[4], spoilt[4], relayed[4];
static unsigned char table[256] = {[255] = 7};
static long cell;

int moved(int from) { plain[1] = 5; copy[0] = plain[from]; return copy[0]; } // run: moved 1 => i32 5
int past(int at) { return plain[at]; } // run: past 4 => trap: pointer range is outside its allocation
int masked(unsigned at) { return table[at & 255] + table[at >> 24]; } // run: masked 4294967295 => i32 14
int wide(unsigned at) { return table[(at & 255) + 1]; } // run: wide 255 => trap: pointer range is outside its allocation
int negative(signed char at) { return table[at]; } // run: negative -1 => trap: pointer range is outside its allocation

__attribute__((noinline)) static void spoil(int at) {
    int unset[2];
    unset[0] = 1;
    spoilt[0] = unset[at];
    relayed[0] = spoilt[0];
}

int relay(int at) {
    spoil(at);
    return relayed[0] + 1; // run: relay 1 => trap: uninitialized*
}

int pointed(void) { // run: pointed => i32 3
    static int target = 3;
    *(int **)&cell = &target;
    return **(int **)&cell;
}
