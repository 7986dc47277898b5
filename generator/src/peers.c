/* Functions that Whale knows nothing of. `body/peers.rs` has a model of each. */

static unsigned char *kept;

unsigned long peer_sum(const unsigned char *bytes, unsigned long count) {
    unsigned long sum = 0;
    while (count--) sum += bytes[count];
    return sum;
}

void peer_fill(unsigned char *bytes, unsigned char byte, unsigned long count) {
    while (count--) bytes[count] = byte;
}

unsigned char *peer_advance(unsigned char *bytes, unsigned long count) { return bytes + count; }

void peer_link(unsigned char **cell, unsigned char *bytes) { *cell = bytes; }

void peer_follow(unsigned char **cell, unsigned char byte) { **cell = byte; }

void peer_keep(unsigned char *bytes) { kept = bytes; }

void peer_poke(unsigned char byte) { *kept = byte; }

const char *peer_table(void) { return "foreign memory!"; }

void peer_apply(void *function(void *), void *argument) { function(argument); }
