// A server of many message types, whose code is expanded from a schema as a protocol compiler's would be.
// Each request makes a message, checks it, encodes it, decodes it, applies it to the store and logs it.
#pragma once
#include "runtime.h"

struct buffer {
    uint8_t *at, *end;
};

enum { ACCOUNTS = 256, BUCKETS = 64 };
struct store {
    int64_t balance[ACCOUNTS];
    uint32_t histogram[BUCKETS];
    double average;
    uint64_t flags, rejected;
};

// One handler for each message type. It writes a line to the log.
typedef void handler(struct store *store, struct buffer *log);
extern handler *const handlers[];
extern const unsigned handler_count;

uint32_t next_input(void);
void put_long_varint(struct buffer *to, uint64_t value);
uint64_t get_long_varint(struct buffer *from);
void put_text(struct buffer *to, const char *text);
void put_decimal(struct buffer *to, int64_t value);
