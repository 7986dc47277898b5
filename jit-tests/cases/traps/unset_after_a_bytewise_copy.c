struct pair { int set, unset; };

int main(void) {
    struct pair from, to = {0, 0};
    from.set = 1;
    for (unsigned i = 0; i < sizeof to; i++) ((char *)&to)[i] = ((char *)&from)[i];
    return to.unset; // traps: uninitialized byte at allocation offset 4
}
