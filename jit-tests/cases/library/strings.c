// Valid calls, on arrays that hold no byte more than each call may read. A function gives the line that failed.
#define _GNU_SOURCE
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define EXPECT(holds) if (!(holds)) return __LINE__

int searches(void) { // run: searches => i32 0
    char bare[3] = "abc", partly[64];
    strcpy(partly, "one, two");
    EXPECT(strlen(partly) == 8 && strnlen(bare, 3) == 3 && strnlen(partly, 64) == 8);
    EXPECT(memchr(bare, 'c', 1000) == bare + 2 && !memchr(bare, 'd', 3) && !memchr(NULL, 'a', 0));
    EXPECT(strchr(bare, 'b') == bare + 1 && strchr(partly, 0) == partly + 8 && !strchr(partly, 'z'));
    EXPECT(*strchrnul(partly, 'z') == 0 && strrchr(partly, 'o')[-1] == 'w' && memrchr(bare, 'a', 3) == bare);
    EXPECT(strstr(bare, "bc") == bare + 1 && strstr(partly, "") == partly && !strstr(partly, "twos"));
    EXPECT(memmem(bare, 3, "c", 1) == bare + 2 && !memmem(bare, 2, "c", 1));
    EXPECT(strspn(bare, "ab") == 2 && strcspn(partly, " ,") == 3 && *strpbrk(partly, "tw") == 't');
    return 0;
}

int long_strings(void) { // run: long_strings => i32 0
    for (size_t len = 1; len < 9000; len += 1 + len / 3) {
        char *text = memset(malloc(len + 1), 'a', len);
        text[len - 1] = 'b', text[len] = 0;
        char *twin = strdup(text);
        EXPECT(strlen(text) == len && strchr(text, 'b') == text + len - 1 && !strcmp(text, twin));
        EXPECT(strstr(text, len > 1 ? "ab" : "b")[len > 1] == 'b' && !strstr(text, "ba"));
        twin[len - 1] = 'e';
        EXPECT(strcmp(text, twin) == -3 && memcmp(twin, text, len) == 3 && !strncmp(text, twin, len - 1));
        free(text), free(twin);
    }
    return 0;
}

int comparisons(void) { // run: comparisons => i32 0
    char bare[3] = "abc", left[8], right[8];
    left[0] = 1, right[0] = 2;
    EXPECT(!strncmp(bare, "abcd", 3) && strncmp(bare, "ax", 100) < 0 && strcmp(bare, "b") < 0);
    EXPECT(memcmp(left, right, 8) < 0 && !memcmp(NULL, NULL, 0) && strcmp("\xff", "a") > 0);
    EXPECT(!strcasecmp("Whale", "wHALE") && !strncasecmp(bare, "ABCD", 3) && strcasecmp("a", "B") < 0);
    return 0;
}

int copies(void) { // run: copies => i32 0
    char bare[3] = "abc", to[8], *pointers[2] = {bare, to}, *moved[2];
    EXPECT(stpcpy(to, "ab") == to + 2 && strcat(to, "cd") == to && !strcmp(strncat(to, bare, 3), "abcdabc"));
    EXPECT(stpncpy(to, "x", 8) == to + 1 && to[7] == 0 && strncpy(to, bare, 3)[2] == 'c');
    EXPECT(memccpy(to, bare, 'b', 100) == to + 2 && !memccpy(to, bare, 'z', 3));
    EXPECT(mempcpy(moved, pointers, sizeof moved) == moved + 2 && moved[0][2] == 'c');
    bcopy(to, to + 1, 3), bzero(to, 1);
    EXPECT(!memcmp(to, "\0abc", 4) && __builtin___strcpy_chk(to, "q", sizeof to)[0] == 'q');
    char *part = strndup(bare, 3);
    EXPECT(!strcmp(part, "abc") && malloc_usable_size(part) == 4);
    EXPECT(!posix_memalign((void **)&part, 64, 5) && (size_t)part % 64 == 0 && posix_memalign((void **)&part, 3, 5));
    return 0;
}

int tokens(void) { // run: tokens => i32 0
    char line[] = ",a,,bc", fields[] = "x::y", *rest, *field = fields;
    EXPECT(!strcmp(strtok_r(line, ",", &rest), "a") && !strcmp(strtok_r(NULL, ",", &rest), "bc"));
    EXPECT(!strtok_r(NULL, ",", &rest) && !strtok_r(NULL, ",", &rest));
    EXPECT(*strsep(&field, ":") == 'x' && !*strsep(&field, ":") && *strsep(&field, ":") == 'y' && !field);
    return 0;
}

int numbers(void) { // run: numbers => i32 0
    char bare[4] = "-12;", *end;
    EXPECT(strtol(bare, &end, 10) == -12 && *end == ';' && atoi(bare) == -12 && atol(" +7") == 7);
    EXPECT(strtol("0x1F", NULL, 0) == 31 && strtol("017", NULL, 0) == 15 && strtol("zz", NULL, 36) == 1295);
    EXPECT(strtol("0xg", &end, 16) == 0 && *end == 'x' && strtol(" -", &end, 10) == 0 && *end == ' ');
    EXPECT(strtol("99999999999999999999", &end, 10) == LONG_MAX && !*end);
    EXPECT(strtoul("-1", NULL, 10) == ULONG_MAX && strtoul("-99999999999999999999", NULL, 10) == ULONG_MAX);
    EXPECT(abs(-3) == 3 && labs(-4) == 4);
    return 0;
}

int reals(void) { // run: reals => i32 0
    char bare[7] = "1.5e+1-", *end;
    EXPECT(strtod(bare, &end) == 15 && *end == '-' && strtof("0x1.8p1", NULL) == 3 && atof("-inf") < -1e308);
    return 0;
}

struct entry { int key; char *name; int unset; };

static int by_key(const void *left, const void *right) {
    return ((const struct entry *)left)->key - ((const struct entry *)right)->key;
}

static int counted(const void *left, const void *right, void *count) {
    ++*(int *)count;
    return *(const char *)left - *(const char *)right;
}

int sorting(void) { // run: sorting => i32 0
    enum { COUNT = 9000 };
    static char names[COUNT];
    struct entry *entries = malloc(COUNT * sizeof *entries), wanted;
    for (int i = 0; i < COUNT; i++) entries[i].key = i * 7919 % 1000, entries[i].name = names + i;
    qsort(entries, COUNT, sizeof *entries, by_key);
    for (int i = 1; i < COUNT; i++) {
        EXPECT(by_key(&entries[i - 1], &entries[i]) < (entries[i - 1].name < entries[i].name) && !*entries[i].name);
    }
    wanted.key = 500;
    EXPECT(((struct entry *)bsearch(&wanted, entries, COUNT, sizeof wanted, by_key))->key == 500);
    char words[3][4] = {"c", "a", "b"}, letters[] = "dcba";
    qsort(words, 3, 4, (int (*)(const void *, const void *))strcmp);
    int count = 0;
    qsort_r(letters, 4, 1, counted, &count);
    qsort(NULL, 0, 1, by_key);
    EXPECT(words[0][0] == 'a' && words[2][0] == 'c' && !strcmp(letters, "abcd") && count == 4);
    return 0;
}
