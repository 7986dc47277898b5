// A size that does not fit would otherwise wrap to a small one.
#include <stddef.h>

// run: elements 3 => u64 24
// run: rows 2 3 => u64 48
// run: rows 0 5 => u64 0
size_t elements(size_t count) {
    long array[count]; // run: elements 2305843009213693953 => trap: "a variable-length array is too large"
    return sizeof array;
}

size_t rows(size_t count, size_t each) {
    return sizeof(long[count][each]); // run: rows 4294967296 4294967296 => trap: "a variable-length array is too large"
}

size_t negative(int count) {
    char array[count]; // run: negative -1 => trap: "a variable-length array is too large"
    return sizeof array;
}

size_t wide(size_t high) {
    char array[(__int128)high << 64 | 1]; // run: wide 1 => trap: "a variable-length array is too large"
    return sizeof array;
}
