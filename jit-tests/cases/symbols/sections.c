struct entry { const char *name; int (*run)(int); int uses; };

static int twice(int n) { return 2 * n; }
static int next(int n) { return n + 1; }
#define ENTRY __attribute__((used, section("entries")))

extern struct entry __start_entries[], __stop_entries[];
extern const char __start_nothing[] __attribute__((weak)), __stop_nothing[] __attribute__((weak));
extern struct entry named;

static int touch(void) { return named.uses++; }
static struct entry doubling ENTRY = {"a", twice};
struct entry named ENTRY = {"b", next};
static char apart[3] __attribute__((section(".data.apart")));

int main(void) {
    static struct entry local ENTRY = {"c", twice};
    int value = 1 + touch() + apart[2] + (__stop_nothing - __start_nothing);
    for (struct entry *entry = __start_entries; entry < __stop_entries; entry++)
        value = entry->run(value) + entry->name[0] - 'a';
    named.uses = 5;
    __start_entries[1].uses += 10;
    value += named.uses;
    named.name = "d";
    return value + __start_entries[1].name[0] - 'd' + (__stop_entries - __start_entries); // exits: 28
}
