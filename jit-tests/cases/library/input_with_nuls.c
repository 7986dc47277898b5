// Lines and words are set to their ends, whatever NULs they hold.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static FILE *holding(const char *bytes, size_t len) {
    FILE *file = tmpfile();
    fwrite(bytes, 1, len, file);
    rewind(file);
    return file;
}

static unsigned hash(const char *bytes, int len) {
    unsigned sum = 0;
    while (len--) sum = 31 * sum + *bytes++;
    return sum;
}

static void line(int len, int size, int has_newline) {
    char text[800], *room = malloc(size);
    for (int i = 0; i < len; i++) text[i] = i % 3 == 1 ? 0 : 'a' + i % 26;
    if (has_newline) text[len - 1] = '\n';
    FILE *file = holding(text, len);
    int is_given = fgets(room, size, file) == room;
    printf("%d %u %ld %d\n", is_given, hash(room, len < size ? len + 1 : size), ftell(file), feof(file));
    fclose(file);
    free(room);
}

static void *wait_for_a_line(void *file) {
    char room[1000];
    fgets(room, sizeof room, file);
    return NULL;
}

int main(void) {
    int lens[] = {1, 2, 5, 254, 255, 256, 510, 511, 700}, sizes[] = {1, 2, 6, 256, 257, 511, 1000};
    for (int i = 0; i < 9 * 7 * 2; i++) line(lens[i % 9], sizes[i / 9 % 7], i / 63);

    char word[8], set[8], last[4], *made;
    int count;
    FILE *file = holding("  a\0b \0c\0d,x\0y% \0z", 18);
    printf("%d\n", fscanf(file, "%s%7[^,],%3ms%%%n%s%s", word, set, &made, &count, last, word));
    printf("%u %u %u %u %d\n", hash(word, 4), hash(set, 6), hash(made, 4), hash(last, 3), count);
    printf("%d %d\n", fscanf(file, "%s", word), sscanf(" ", "%s", word));
    printf("%d %d\n", !fgets(word, 8, file), !fgets(word, 0, file));

    // A reader that is cancelled leaves the stream unlocked.
    int ends[2];
    pthread_t thread;
    pipe(ends);
    file = fdopen(ends[0], "r");
    pthread_create(&thread, NULL, wait_for_a_line, file);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    printf("%d\n", ftrylockfile(file));
}
