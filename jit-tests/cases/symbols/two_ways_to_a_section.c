// An item and the bounds of its section lead to the same bytes, with different authorities.
struct entry { const char *name; long hits; };
static struct entry only __attribute__((section("counted"), used)) = {"a", 0};
extern struct entry __start_counted[];

__attribute__((noinline)) static long add_up(struct entry *seen, int turns) {
    long sum = 0;
    for (int i = 0; i < turns; i++) only.hits += 1, sum += seen->hits;
    return sum;
}

int main(void) { return add_up(__start_counted, 20); } // exits: 210
