// What each kind of field does. `n` is a constant from the schema, so every use compiles to different code.
#pragma once
#include "server.h"

#define INLINE static inline __attribute__((always_inline))

INLINE void put_varint(struct buffer *to, uint64_t value) {
    if (value < 0x80) *to->at++ = value;
    else put_long_varint(to, value);
}

INLINE uint64_t get_varint(struct buffer *from) {
    return *from->at < 0x80 ? *from->at++ : get_long_varint(from);
}

INLINE void put_fixed(struct buffer *to, uint32_t value) {
    for (int i = 0; i < 4; i++) to->at[i] = value >> 8 * i;
    to->at += 4;
}

INLINE uint32_t get_fixed(struct buffer *from) {
    const uint8_t *at = from->at;
    from->at += 4;
    return at[0] | at[1] << 8 | at[2] << 16 | (uint32_t)at[3] << 24;
}

// A quantity, counted in a histogram.
typedef uint32_t count;
INLINE void make_count(count *x, int n) { *x = next_input() % (3 * n); }
INLINE int valid_count(const count *x, int n) { return *x != (count)n; }
INLINE void encode_count(const count *x, struct buffer *to) { put_varint(to, *x); }
INLINE void decode_count(count *x, struct buffer *from) { *x = get_varint(from); }
INLINE void print_count(const count *x, struct buffer *to) { put_decimal(to, *x); }
INLINE void apply_count(const count *x, int n, struct store *store) {
    store->histogram[*x * BUCKETS / (3 * n)]++;
}

// A signed transfer between two accounts.
typedef int64_t amount;
INLINE void make_amount(amount *x, int n) { *x = (int32_t)next_input() >> (16 + n % 12); }
INLINE int valid_amount(const amount *x, int n) { return *x > -300 * n; }
INLINE void encode_amount(const amount *x, struct buffer *to) { put_varint(to, (uint64_t)*x << 1 ^ *x >> 63); }
INLINE void decode_amount(amount *x, struct buffer *from) {
    uint64_t zigzag = get_varint(from);
    *x = zigzag >> 1 ^ -(zigzag & 1);
}
INLINE void print_amount(const amount *x, struct buffer *to) { put_decimal(to, *x / 100); }
INLINE void apply_amount(const amount *x, int n, struct store *store) {
    int64_t *from = &store->balance[n % ACCOUNTS], *to = &store->balance[(uint64_t)(*x + n) % ACCOUNTS];
    if (*from < *x) store->rejected++;
    else *from -= *x, *to += *x;
}

// A sensor's reading, sent in fixed point.
typedef double reading;
INLINE void make_reading(reading *x, int n) { *x = (next_input() & 0xfff) * (n / 64.0); }
INLINE int valid_reading(const reading *x, int n) { return *x >= 0 && *x < 63.5 * n; }
INLINE void encode_reading(const reading *x, struct buffer *to) { put_fixed(to, *x * 64); }
INLINE void decode_reading(reading *x, struct buffer *from) { *x = get_fixed(from) / 64.0; }
INLINE void print_reading(const reading *x, struct buffer *to) { put_decimal(to, *x + 0.5); }
INLINE void apply_reading(const reading *x, int n, struct store *store) {
    store->average += (*x - store->average) / (n % 4 ? 16 : n);
}

// A short identifier, hashed to an account.
typedef struct { uint8_t length; char text[11]; } name;
INLINE void make_name(name *x, int n) {
    uint32_t bits = next_input();
    x->length = 2 + n % 5 + bits % 4;
    for (int i = 0; i < x->length; i++) x->text[i] = 'a' + (bits >> 3 * i & 15);
    x->text[x->length] = 0;
}
INLINE int valid_name(const name *x, int n) { return x->text[0] != 'a' + n % 16 || x->text[1] != 'a'; }
INLINE void encode_name(const name *x, struct buffer *to) {
    *to->at++ = x->length;
    put_text(to, x->text);
}
INLINE void decode_name(name *x, struct buffer *from) {
    x->length = *from->at++;
    memcpy(x->text, from->at, x->length);
    x->text[x->length] = 0;
    from->at += x->length;
}
INLINE void print_name(const name *x, struct buffer *to) { put_text(to, x->text); }
INLINE void apply_name(const name *x, int n, struct store *store) {
    uint32_t hash = n;
    for (const char *at = x->text; *at; at++) hash = (hash ^ *at) * (2 * n + 1);
    store->balance[hash % ACCOUNTS] += x->length;
}

// An operation on the store's flags.
typedef uint8_t command;
INLINE void make_command(command *x, int n) { *x = next_input() % (3 + n % 4); }
INLINE int valid_command(const command *x, int n) { return *x < 3 + n % 4; }
INLINE void encode_command(const command *x, struct buffer *to) { *to->at++ = *x; }
INLINE void decode_command(command *x, struct buffer *from) { *x = *from->at++; }
INLINE void print_command(const command *x, struct buffer *to) { put_text(to, *x ? *x == 1 ? "clear" : "other" : "set"); }
INLINE void apply_command(const command *x, int n, struct store *store) {
    switch (*x) {
    case 0: store->flags |= 1ul << n % 64; break;
    case 1: store->flags &= ~(1ul << n % 61); break;
    case 2: store->flags ^= store->histogram[n % BUCKETS]; break;
    case 3: store->histogram[store->flags % BUCKETS] /= 2; break;
    case 4: store->balance[n % ACCOUNTS] += store->flags >> n % 64 & 15; break;
    default: store->rejected += n;
    }
}

// A rising series, sent as differences.
typedef struct { uint16_t length, item[5]; } series;
INLINE void make_series(series *x, int n) {
    uint32_t bits = next_input(), last = n;
    x->length = 1 + bits % (2 + n % 4);
    for (int i = 0; i < x->length; i++) x->item[i] = last += bits >> 5 * i & 0x9f;
}
INLINE int valid_series(const series *x, int n) { return x->item[x->length - 1] >= n; }
INLINE void encode_series(const series *x, struct buffer *to) {
    *to->at++ = x->length;
    for (int i = 0, last = 0; i < x->length; last = x->item[i++]) put_varint(to, x->item[i] - last);
}
INLINE void decode_series(series *x, struct buffer *from) {
    x->length = *from->at++;
    for (int i = 0, last = 0; i < x->length; i++) x->item[i] = last += get_varint(from);
}
INLINE void print_series(const series *x, struct buffer *to) { put_decimal(to, x->item[x->length / 2]); }
INLINE void apply_series(const series *x, int n, struct store *store) {
    for (int i = 0; i < x->length; i++)
        if (x->item[i] & (1 << n % 5)) store->histogram[x->item[i] % BUCKETS] += i;
}
