// Valid calls that touch files, clocks and the process.
#define _GNU_SOURCE
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct padded { char tag; long value; };

int main(int argc, char **argv) {
    char name[] = "fileXXXXXX", line[8], buffer[BUFSIZ];
    struct padded out, in;
    struct stat status;
    out.tag = 't', out.value = 5;
    close(mkstemp(name));
    int file = open(name, O_RDWR | O_CREAT, 0600);
    printf("%zd ", write(file, &out, sizeof out));
    printf("%zd ", pread(file, &in, 4096, 0));
    fstat(file, &status);
    printf("%c %ld %ld\n", in.tag, in.value, (long)status.st_size);
    close(file);

    FILE *stream = fopen(name, "w+");
    setvbuf(stream, buffer, _IOFBF, sizeof buffer);
    fprintf(stream, "short\n%300d\n42;", 7);
    rewind(stream);
    fputs(fgets(line, 1000, stream), stdout);
    char *text = NULL;
    size_t capacity;
    printf("%zd ", getline(&text, &capacity, stream));
    printf("%zu %s", capacity, text + 299);
    printf("%zd ", getdelim(&text, &capacity, ';', stream));
    printf("%s ", text);
    printf("%zd %d\n", getline(&text, &capacity, stream), getc(stream));
    free(text);
    fclose(stream);
    unlink(name);
    printf("%d ", stat(name, &status));
    printf("%d %s\n", errno == ENOENT, strerror(errno));

    struct tm parts;
    time_t moment = 86400 * 365;
    strftime(line, sizeof line, "%Y", gmtime_r(&moment, &parts));
    printf("%s %s %d %ld\n", line, parts.tm_zone, gmtime(&moment)->tm_wday, (long)timegm(&parts));

    static char setting[] = "WHALE_CASE=one";
    putenv(setting);
    setting[11] = 'O';
    char *here = getcwd(NULL, 0), *resolved = realpath(".", NULL), words[] = "a b";
    int exponent, ended;
    printf("%s %d %g ", getenv("WHALE_CASE"), strcmp(here, resolved), frexp(8, &exponent));
    printf("%d %d %c ", exponent, !!isalpha('a'), *strtok(words, " "));
    printf("%c %d %d\n", *strtok(NULL, " "), strlen(argv[0]) > 0, !argv[argc]);
    free(here), free(resolved);
    fflush(NULL);
    if (!fork()) execvp("sh", (char *[]){"sh", "-c", "exit 3", NULL});
    wait(&ended);
    return WEXITSTATUS(ended);
}
