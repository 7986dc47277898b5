// run: barriers 3 => i32 4321
int barriers(int three) {
    int cells[2] = {1, 2}, unset[2], *cursor = cells, one, two = 2, four = 4;
    __asm__("");
    __asm__ __volatile__("" ::: "memory");
    __asm__ volatile("" : "+r"(three), "+m"(*cursor++) : "m"(unset[1]), "r"(unset) : "cc", "memory");
    __asm__("" : "=r"(one) : "0"(cells[0]));
    __asm__("" : [a] "=r"(two), [b] "=r"(four) : "[a]"(four), "[b]"(two));
    return one + 10 * four + 100 * three + 1000 * two + *cursor - 2;
}
