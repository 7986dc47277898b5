// Arithmetic keeps a function pointer's authority, which alone does not tell what it calls.
typedef int (*function)(int);

static int next(int n) { return n + 1; }
static int twice(int n) { return 2 * n; }
__attribute__((noinline)) static int apply(function given) { return given(5); }

// run: known 0 => i32 6
// run: known 1 => trap: function pointer has no callable authority
int known(int by) { return ((function)((char *)next + by))(5); }

// run: chosen 0 0 => i32 10
// run: chosen 1 0 => i32 6
// run: chosen 1 1 => trap: function pointer has no callable authority
int chosen(int first, int by) { return (first ? (function)((char *)next + by) : twice)(5); }

// run: guessed 0 => i32 6
// run: guessed 1 => trap: function pointer has no callable authority
int guessed(int by) { return apply((function)((char *)next + by)); }
