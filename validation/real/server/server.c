// The request loop, and the helpers that every message type calls. ROUNDS sets the length.
#include "server.h"

static struct store store;

uint32_t next_input(void) { return random32(); }

void put_long_varint(struct buffer *to, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *to->at++ = value | 0x80;
    *to->at++ = value;
}

uint64_t get_long_varint(struct buffer *from) {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
        uint8_t byte = *from->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
}

void put_text(struct buffer *to, const char *text) {
    while (*text && to->at < to->end) *to->at++ = *text++;
}

void put_decimal(struct buffer *to, int64_t value) {
    char digits[22], *first = &digits[21];
    uint64_t left = value < 0 ? -(uint64_t)value : (uint64_t)value;
    *first = 0;
    do *--first = '0' + left % 10;
    while (left /= 10);
    if (value < 0) *--first = '-';
    put_text(to, first);
}

void setup(void) {
    for (int i = 0; i < ACCOUNTS; i++) store.balance[i] = next_input() % 10000;
}

static uint64_t serve(uint64_t sum, unsigned type) {
    uint8_t line[128];
    struct buffer log = {line, line + sizeof line};
    handlers[type](&store, &log);
    for (uint8_t *at = line; at < log.at; at++) sum = mix(sum, *at);
    return sum;
}

// Each round sends every type once, and between them a few popular ones.
uint64_t run(void) {
    uint64_t sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (unsigned type = 0; type < handler_count; type++) {
            sum = serve(sum, type);
            sum = serve(sum, next_input() % (1 + next_input() % handler_count));
        }
    }
    for (int i = 0; i < ACCOUNTS; i++) sum = mix(sum, store.balance[i]);
    for (int i = 0; i < BUCKETS; i++) sum = mix(sum, store.histogram[i]);
    return mix(mix(sum, bits_of(store.average)), store.flags + store.rejected);
}
