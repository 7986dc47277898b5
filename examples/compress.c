// Compresses text with LZ77 and canonical Huffman codes, expands it again, and compares checksums.
//
//     whale jit examples/compress.c
//     whale jit examples/compress.c -- FILE
#include <assert.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW_BITS = 15,
    WINDOW = 1 << WINDOW_BITS,
    HASH_BITS = 13,
    MIN_MATCH = 3,
    MAX_MATCH = 66,
    MAX_CHAIN = 32,
    // The symbols are the bytes, the end, and one for each length of a match.
    END = 256,
    SYMBOLS = END + 1 + MAX_MATCH - MIN_MATCH + 1,
    LENGTH_BITS = 6,
    MAX_CODE_LENGTH = (1 << LENGTH_BITS) - 1,
};

struct buffer {
    uint8_t *bytes;
    size_t length, capacity;
};

static void *checked(void *block) {
    if (block) return block;
    perror("compress");
    exit(EXIT_FAILURE);
}

static void append(struct buffer *buffer, uint8_t byte) {
    if (buffer->length == buffer->capacity) {
        buffer->capacity = buffer->capacity ? 2 * buffer->capacity : 256;
        buffer->bytes = checked(realloc(buffer->bytes, buffer->capacity));
    }
    buffer->bytes[buffer->length++] = byte;
}

static uint32_t crc32(struct buffer data) {
    static uint32_t table[256];
    if (!table[1])
        for (uint32_t byte = 0; byte < 256; byte++) {
            table[byte] = byte;
            for (int bit = 0; bit < 8; bit++) table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320 : 0);
        }
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < data.length; i++) crc = crc >> 8 ^ table[(crc ^ data.bytes[i]) & 0xff];
    return ~crc;
}

// Bits, most significant first.

struct bits {
    struct buffer buffer;
    size_t position;
};

static void put_bits(struct bits *out, uint64_t value, int count) {
    for (; count > 0; out->position++) {
        if (out->position % 8 == 0) append(&out->buffer, 0);
        out->buffer.bytes[out->position / 8] |= (value >> --count & 1) << (7 - out->position % 8);
    }
}

static unsigned get_bits(struct bits *in, int count) {
    unsigned value = 0;
    for (; count > 0; count--, in->position++)
        value = value << 1 | (in->buffer.bytes[in->position / 8] >> (7 - in->position % 8) & 1);
    return value;
}

// LZ77, with a chain of earlier places for each hash of three bytes.

struct token {
    unsigned symbol : 9;
    unsigned distance : WINDOW_BITS;
};

static unsigned hash(const uint8_t *at) {
    return (uint32_t)(at[0] | at[1] << 8 | at[2] << 16) * 2654435761u >> (32 - HASH_BITS);
}

static size_t find_matches(struct buffer text, struct token *tokens) {
    static long latest[1 << HASH_BITS], earlier[WINDOW];
    memset(latest, -1, sizeof latest);
    size_t count = 0;
    for (long at = 0, end = text.length; at < end;) {
        long best = 1, best_from = 0, room = end - at < MAX_MATCH ? end - at : MAX_MATCH;
        long from = room >= MIN_MATCH ? latest[hash(text.bytes + at)] : -1;
        for (int tries = MAX_CHAIN; from >= 0 && at - from < WINDOW && tries--; from = earlier[from % WINDOW]) {
            long length = 0;
            while (length < room && text.bytes[from + length] == text.bytes[at + length]) length++;
            if (length >= MIN_MATCH && length > best) best = length, best_from = from;
        }
        tokens[count++] = best > 1 ? (struct token){END + 1 + best - MIN_MATCH, at - best_from}
                                   : (struct token){.symbol = text.bytes[at]};
        for (; best > 0; best--, at++) {
            if (end - at < MIN_MATCH) continue;
            long *head = &latest[hash(text.bytes + at)];
            earlier[at % WINDOW] = *head;
            *head = at;
        }
    }
    tokens[count++] = (struct token){.symbol = END};
    return count;
}

// Huffman codes. Only their lengths are stored, since the canonical code follows from those.

struct node {
    size_t weight;
    int symbol;
    struct node *parent;
};

static int by_weight(const void *one, const void *other) {
    const struct node *left = one, *right = other;
    return left->weight != right->weight ? (left->weight < right->weight ? -1 : 1) : left->symbol - right->symbol;
}

static void choose_lengths(const size_t weights[SYMBOLS], uint8_t lengths[SYMBOLS]) {
    struct node nodes[2 * SYMBOLS], *leaves_end = nodes;
    for (int symbol = 0; symbol < SYMBOLS; symbol++)
        if (weights[symbol]) *leaves_end++ = (struct node){weights[symbol], symbol, NULL};
    qsort(nodes, leaves_end - nodes, sizeof *nodes, by_weight);

    // Both the leaves and the joined nodes are sorted, so the lightest is at the front of either.
    struct node *leaf = nodes, *joined = leaves_end, *end = leaves_end;
    for (; (leaves_end - leaf) + (end - joined) > 1; end++) {
        *end = (struct node){0};
        for (int side = 0; side < 2; side++) {
            bool takes_leaf = leaf < leaves_end && (joined == end || leaf->weight <= joined->weight);
            struct node *child = takes_leaf ? leaf++ : joined++;
            child->parent = end;
            end->weight += child->weight;
        }
    }
    memset(lengths, 0, SYMBOLS);
    for (leaf = nodes; leaf < leaves_end; leaf++) {
        int depth = 0;
        for (const struct node *node = leaf; node->parent; node = node->parent) depth++;
        assert(depth <= MAX_CODE_LENGTH);
        lengths[leaf->symbol] = depth ? depth : 1;
    }
}

struct code {
    uint64_t of_symbol[SYMBOLS];
    struct { uint64_t first; int start, count; } of_length[MAX_CODE_LENGTH + 1];
    short sorted[SYMBOLS];
};

static struct code canonical_code(const uint8_t lengths[SYMBOLS]) {
    struct code code = {0};
    uint64_t next = 0;
    for (int length = 1, placed = 0; length <= MAX_CODE_LENGTH; length++, next <<= 1) {
        code.of_length[length].first = next;
        code.of_length[length].start = placed;
        for (int symbol = 0; symbol < SYMBOLS; symbol++) {
            if (lengths[symbol] != length) continue;
            code.of_symbol[symbol] = next++;
            code.sorted[placed++] = symbol;
            code.of_length[length].count++;
        }
    }
    return code;
}

static int get_symbol(struct bits *in, const struct code *code) {
    uint64_t seen = 0;
    for (int length = 1;; length++) {
        seen = seen << 1 | get_bits(in, 1);
        uint64_t rank = seen - code->of_length[length].first;
        if (rank < (uint64_t)code->of_length[length].count) return code->sorted[code->of_length[length].start + rank];
    }
}

static struct buffer compress(struct buffer text) {
    struct token *tokens = checked(malloc((text.length + 1) * sizeof *tokens));
    size_t count = find_matches(text, tokens), weights[SYMBOLS] = {0};
    for (size_t i = 0; i < count; i++) weights[tokens[i].symbol]++;
    uint8_t lengths[SYMBOLS];
    choose_lengths(weights, lengths);
    struct code code = canonical_code(lengths);

    struct bits out = {0};
    for (int symbol = 0; symbol < SYMBOLS; symbol++) put_bits(&out, lengths[symbol], LENGTH_BITS);
    for (const struct token *token = tokens; token < tokens + count; token++) {
        put_bits(&out, code.of_symbol[token->symbol], lengths[token->symbol]);
        if (token->symbol > END) put_bits(&out, token->distance, WINDOW_BITS);
    }
    free(tokens);
    return out.buffer;
}

static struct buffer expand(struct buffer packed) {
    struct bits in = {.buffer = packed};
    uint8_t lengths[SYMBOLS];
    for (int symbol = 0; symbol < SYMBOLS; symbol++) lengths[symbol] = get_bits(&in, LENGTH_BITS);
    struct code code = canonical_code(lengths);

    struct buffer text = {0};
    for (int symbol; (symbol = get_symbol(&in, &code)) != END;) {
        if (symbol < END) {
            append(&text, symbol);
            continue;
        }
        size_t distance = get_bits(&in, WINDOW_BITS);
        for (int left = symbol - END - 1 + MIN_MATCH; left > 0; left--) append(&text, text.bytes[text.length - distance]);
    }
    return text;
}

static struct buffer invented_text(size_t length) {
    static const char *const words[] = {"whale", "krill", "dives", "under", "the", "cold", "grey", "sea", "and", "sings"};
    struct buffer text = {0};
    for (uint64_t state = 1; text.length < length; append(&text, state >> 20 & 7 ? ' ' : '\n')) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        for (const char *letter = words[(state >> 33) % 10]; *letter; letter++) append(&text, *letter);
    }
    return text;
}

static struct buffer file_text(const char *path) {
    FILE *file = checked(fopen(path, "rb"));
    struct buffer text = {0};
    for (int byte; (byte = getc(file)) != EOF;) append(&text, byte);
    fclose(file);
    return text;
}

static bool round_trip(struct buffer text) {
    struct buffer packed = compress(text), again = expand(packed);
    bool same = again.length == text.length && crc32(again) == crc32(text);
    printf("%7zu -> %6zu bytes, CRC %08" PRIx32 " -> %08" PRIx32 ", %s\n", text.length, packed.length, crc32(text),
           crc32(packed), same ? "restored" : "DAMAGED");
    free(text.bytes);
    free(packed.bytes);
    free(again.bytes);
    return same;
}

int main(int argc, char **argv) {
    if (argc > 1) return !round_trip(file_text(argv[1]));
    bool all_same = true;
    for (size_t length = 0; length < 300000; length = 10 * length + 20) all_same &= round_trip(invented_text(length));
    return !all_same;
}
