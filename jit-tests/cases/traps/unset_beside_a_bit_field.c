struct flags { int on : 1; char beside; };

static struct flags same(struct flags flags) { return flags; }

int main(void) {
    struct flags flags;
    flags.on = 0;
    flags = same(flags);
    if (flags.on) return 1;
    return flags.beside; // traps: uninitialized byte at allocation offset 1
}
