// Each fault inside the C library is a trap at the line of the call.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static char bare[3] = "123", small[4];
static char *freed(void) { char *block = strdup("gone"); free(block); return block; }
static char *unset(void) { char *block = malloc(8); block[0] = 'a', block[2] = 0; return block; }
static FILE *input(void) { return fmemopen("a long line\n", 12, "r"); }

int length(void) { return strlen(bare); } // run: length => trap: pointer range is outside its allocation
int length_unset(void) { return strlen(unset()); } // run: length_unset => trap: uninitialized byte at allocation offset 1
int length_null(void) { return strlen(NULL); } // run: length_null => trap: null pointer access
int compare(void) { return strcmp("123", bare); } // run: compare => trap: pointer range is outside its allocation
int compare_freed(void) { return strcasecmp("a", freed()); } // run: compare_freed => trap: allocation lifetime has ended
int compare_unset(void) { return memcmp(unset(), "ab", 2); } // run: compare_unset => trap: uninitialized byte at allocation offset 1
int collate(void) { return strcoll("123", bare); } // run: collate => trap: pointer range is outside its allocation
int collate_first(void) { return strcoll(unset(), bare); } // run: collate_first => trap: uninitialized byte at allocation offset 1
int put_first(void) { return fputs(freed(), NULL); } // run: put_first => trap: allocation lifetime has ended
int optional_text(void) { perror(bare); return 0; } // run: optional_text => trap: pointer range is outside its allocation
int find(void) { return !strstr(bare, "4"); } // run: find => trap: pointer range is outside its allocation
int found(void) { return strchr(bare, '3')[1]; } // run: found => trap: pointer range is outside its allocation
int copy(void) { return !strcpy(small, "four"); } // run: copy => trap: pointer range is outside its allocation
int copy_to_literal(void) { return !strcpy("a", ""); } // run: copy_to_literal => trap: pointer access permission denied
int append_to_itself(void) { char text[8] = "ab"; return !strcat(text, text); } // run: append_to_itself => trap: overlapping memcpy ranges
int pad(void) { return !strncpy(small, "", 5); } // run: pad => trap: pointer range is outside its allocation
int number(void) { return atoi(bare); } // run: number => trap: pointer range is outside its allocation
int real(void) { return atof(bare); } // run: real => trap: pointer range is outside its allocation
int token(void) { return !strtok("a b", " "); } // run: token => trap: pointer access permission denied
int fortified(void) { return !__builtin___memcpy_chk(small, "12345", 5, -1); } // run: fortified => trap: pointer range is outside its allocation

int after_copy(void) {
    char text[8];
    strcpy(text, "ab");
    return text[3]; // run: after_copy => trap: uninitialized byte at allocation offset 3
}

int end_of_number(void) {
    char *text = strdup("1 2"), *end;
    strtol(text, &end, 10);
    free(text);
    return *end; // run: end_of_number => trap: allocation lifetime has ended
}

int through_pointer(void) {
    size_t (*volatile measure)(const char *) = strlen;
    return measure(bare); // run: through_pointer => trap: pointer range is outside its allocation
}

static int too_wide(const void *left, const void *right) {
    return *(const int *)left - *(const int *)right; // run: in_comparison => trap: pointer range is outside its allocation
}
int in_comparison(void) { qsort(bare, 3, 1, too_wide); return 0; }
int sort(void) { qsort(small, 2, 4, too_wide); return 0; } // run: sort => trap: pointer range is outside its allocation
int sort_by_null(void) { qsort(small, 2, 2, NULL); return 0; } // run: sort_by_null => trap: null function pointer call

int print(void) { return sprintf(small, "%d", 1000); } // run: print => trap: pointer range is outside its allocation
int print_up_to(void) { return snprintf(small, 5, "%d", 1000); } // run: print_up_to => trap: pointer range is outside its allocation
int print_bare(void) { return printf("%.4s", bare); } // run: print_bare => trap: pointer range is outside its allocation
int print_too_few(void) { return printf("%d %d", 1); } // run: print_too_few => trap: pointer range is outside its allocation
int print_number(void) { return printf("%s", 1 << 30); } // run: print_number => trap: pointer has no tracked allocation provenance
int print_count(void) { return printf("%ln", small); } // run: print_count => trap: pointer range is outside its allocation

static int say(const char *format, ...) {
    va_list list;
    va_start(list, format);
    return vfprintf(stdout, format, list); // run: print_list => trap: allocation lifetime has ended
}
int print_list(void) { return say("%2$s %1$f", 1.0, freed()); }

int print_through_pointer(void) {
    int (*volatile print)(const char *, ...) = printf;
    return print("%s", bare); // run: print_through_pointer => trap: pointer range is outside its allocation
}

int scan(void) { return sscanf("four", "%s", small); } // run: scan => trap: pointer range is outside its allocation
int scan_wide(void) { return sscanf("1", "%lf", small); } // run: scan_wide => trap: pointer range is outside its allocation

int after_scan(void) {
    int first, second;
    sscanf("1 x", "%d %d", &first, &second);
    return first + second; // run: after_scan => trap: uninitialized byte at allocation offset 0
}

int line(void) { return !fgets(small, 80, input()); } // run: line => trap: pointer range is outside its allocation
int no_stream(void) { return getc(fopen("", "r")); } // run: no_stream => trap: null pointer access
int write_out(void) { return write(1, bare, 4); } // run: write_out => trap: pointer range is outside its allocation
int path(void) { return open(bare, O_RDONLY); } // run: path => trap: pointer range is outside its allocation
int clock_into(void) { return time((time_t *)small); } // run: clock_into => trap: pointer range is outside its allocation
int lock(void) { return pthread_mutex_lock(malloc(40)); } // run: lock => trap: uninitialized byte at allocation offset 0
int lock_short(void) { return pthread_mutex_lock(calloc(1, 39)); } // run: lock_short => trap: pointer range is outside its allocation
int lock_freed(void) { void *lock = calloc(1, 40); free(lock); return pthread_mutex_lock(lock); } // run: lock_freed => trap: allocation lifetime has ended
int lock_constant(void) { static const pthread_mutex_t lock; return pthread_mutex_lock((void *)&lock); } // run: lock_constant => trap: pointer access permission denied
int start(void) { pthread_t thread; return pthread_create(&thread, NULL, NULL, NULL); } // run: start => trap: null function pointer call

int line_moved(void) {
    char *line = malloc(2), *old = line;
    getline(&line, &(size_t){2}, input());
    return *old; // run: line_moved => trap: allocation lifetime has ended
}

static void *give_freed(void *unused) { return freed(); }
int joined(void) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, give_freed, NULL);
    pthread_join(thread, &result);
    return *(char *)result; // run: joined => trap: allocation lifetime has ended
}

static jmp_buf never_set, stale;
static void set_and_return(void) { setjmp(stale); }
int jump_unset(void) { jmp_buf unset; longjmp(unset, 1); } // run: jump_unset => trap: uninitialized byte at allocation offset 0
int jump_zeroed(void) { longjmp(never_set, 1); } // run: jump_zeroed => trap: uninitialized byte at allocation offset 0
int jump_back_in(void) { set_and_return(); longjmp(stale, 1); } // run: jump_back_in => trap: allocation lifetime has ended
