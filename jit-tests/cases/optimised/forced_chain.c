// Inlining all of this would double the code forty times.
// exits: 113
#define LINK(name, inner) \
    static inline __attribute__((always_inline)) int name(int x) { return x & 1 ? inner(x / 2) * 3 % 1001 : inner(x / 3) + 1; }
#define FOUR(name, inner) LINK(name##a, inner) LINK(name##b, name##a) LINK(name##c, name##b) LINK(name, name##c)
#define TWENTY(name, inner) \
    FOUR(name##1, inner) FOUR(name##2, name##1) FOUR(name##3, name##2) FOUR(name##4, name##3) FOUR(name, name##4)

static int leaf(int x) { return x; }
TWENTY(lower, leaf)
TWENTY(upper, lower)

int main(int count, char **arguments) { return upper(123456789 + count) & 127; }
