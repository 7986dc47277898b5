// Typedefs against variables, tags in nested scopes, linkage, and old-style functions.
// exits: 0
#include <assert.h>

typedef int number;
struct node;
typedef struct node *(*walker)(struct node *);
struct node { struct node *next; enum { SMALL = -1, LARGE = 1 } size; };

static int hidden = 1;
extern int hidden;
int old_style();

static int shadowed(number number) { return number * 2; }
static struct node *follow(struct node *node) { return node->next; }
static int counter(void) { static int count = 10; return count++; }
static inline long double never_used(long double value) { return value * value; }

int main(void) {
    number value = 1;
    {
        long number = sizeof(number);
        struct node { char other; } inner;
        int hidden = 5;
        assert(number * value == 8 && sizeof inner == 1 && hidden == 5);
    }
    for (int number = 0; number < 1; number++) value += number + 1;
    do assert(hidden == 1); while (!sizeof(enum { hidden = 7 }));
    number after = value;
    struct node last = {0, SMALL}, first = {&last, LARGE};
    walker walk = follow;
    assert(walk(&first)->size < 0 && shadowed(after) == 4 && hidden == 1);
    assert(counter() == 10 && counter() == 11);
    assert(old_style(300, 1.5f, "x") == 44 + 3 + 'x' && declared_by_call(2) == 3);
    return 0;
}

int old_style(small, real, text) char *text; unsigned char small; float real; { return small + 2 * real + *text; }

declared_by_call(value) { return value + 1; }
