// A pointer is regained however its bytes were seen or restored.
// run: after_its_load 1 => i32 12
// run: tagged_in_memory => i32 3
// run: tagged_in_a_local => i32 3
// run: in_exported_data => i32 7
void *malloc(unsigned long);

union Word {
    int *pointer;
    unsigned long number;
    struct { short low[3], tag; } parts;
};

static int *three(void) {
    int *block = malloc(sizeof *block);
    *block = 3;
    return block;
}

static int both_ways(union Word *word, int depth) {
    if (depth) return both_ways(word, depth - 1) + both_ways(word, depth - 1);
    int *pointer = word->pointer;
    unsigned long number = word->number;
    return *pointer + *(int *)number;
}

int after_its_load(int depth) {
    union Word *word = malloc(sizeof *word);
    word->pointer = three();
    return both_ways(word, depth);
}

int tagged_in_memory(void) {
    union Word *word = malloc(sizeof *word);
    word->pointer = three();
    word->parts.tag = 5;
    word->parts.tag = 0;
    return *word->pointer;
}

int tagged_in_a_local(void) {
    union Word word = {three()};
    word.parts.tag = 5;
    word.parts.tag = 0;
    return *word.pointer;
}

static int four = 4;
union Word stored, initial = {&four};

int in_exported_data(void) {
    stored.pointer = three();
    return *(int *)stored.number + *(int *)initial.number;
}
