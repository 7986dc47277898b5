int total = 1;
extern int same_total __attribute__((alias("total")));
extern int weak_total __attribute__((weak, alias("same_total")));

static int add(int *to, int n) { return *to += n; }
int plus(int *, int) __attribute__((alias("add")));
int weak_plus(int *, int) __attribute__((weak, alias("add")));
static int private_plus(int *, int) __attribute__((alias("plus")));

int labelled(void) __asm__("other_name");
int labelled(void) { return 4; }
int by_label(void) __attribute__((alias("other_name")));
int by_pragma(void);
#pragma weak by_pragma = other_name

int main(void) {
    total = 2;
    weak_total = 3;
    same_total += total;
    plus(&weak_total, by_label());
    weak_plus(&total, by_pragma());
    return private_plus(&same_total, weak_total) + (plus == add) + (weak_plus == add); // exits: 30
}
