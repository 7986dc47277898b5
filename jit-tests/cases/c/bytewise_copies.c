// Padding and members that were never written travel through characters.
#include <stdio.h>

struct record { char key; long spare; const char *name; };

static void swap(char *one, char *other, size_t len) {
    while (len--) {
        char kept = *one;
        *one++ = *other;
        *other++ = kept;
    }
}

static void reverse(void *items, size_t count, size_t size) {
    char *bytes = items;
    for (size_t i = 0; i < count / 2; i++) swap(bytes + i * size, bytes + (count - 1 - i) * size, size);
}

static void copy(void *to, const void *from, size_t len) {
    for (size_t i = 0; i < len; i++) ((char *)to)[i] = ((const unsigned char *)from)[i];
}

int main(void) {
    char local[] = "local";
    struct record records[2], last;
    records[0].key = 'a', records[0].name = local;
    records[1].key = 'b', records[1].name = "literal";
    reverse(records, 2, sizeof *records);
    copy(&last, &records[1], sizeof last);
    printf("%c %c %c %c\n", records[0].key, records[0].name[1], last.key, last.name[1]);
}
