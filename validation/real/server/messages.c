// Expands schema.h, which xtask writes. It defines MESSAGES(X) as X(type)..., and for each type
// FIELDS_type(X) as X(kind, field, tag, constant)...
#include "fields.h"
#include "schema.h"

#define DECLARE(kind, field, tag, n) kind field;
#define MAKE(kind, field, tag, n) make_##kind(&m->field, n);
#define VALID(kind, field, tag, n) &&valid_##kind(&m->field, n)
#define ENCODE(kind, field, tag, n) *to->at++ = tag, encode_##kind(&m->field, to);
#define DECODE(kind, field, tag, n) case tag: decode_##kind(&m->field, from); break;
#define APPLY(kind, field, tag, n) apply_##kind(&m->field, n, store);
#define PRINT(kind, field, tag, n) put_text(to, " " #field "="), print_##kind(&m->field, to);
#define FUNCTION static __attribute__((noipa))

#define DEFINE(type)                                                                               \
    struct type { FIELDS_##type(DECLARE) };                                                        \
    FUNCTION void make_##type(struct type *m) { FIELDS_##type(MAKE) }                              \
    FUNCTION int valid_##type(const struct type *m) { return 1 FIELDS_##type(VALID); }             \
    FUNCTION void encode_##type(const struct type *m, struct buffer *to) { FIELDS_##type(ENCODE) } \
    FUNCTION void decode_##type(struct type *m, struct buffer *from) {                             \
        while (from->at < from->end) {                                                             \
            switch (*from->at++) {                                                                 \
                FIELDS_##type(DECODE)                                                              \
            default: halt(1);                                                                      \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    FUNCTION void apply_##type(const struct type *m, struct store *store) { FIELDS_##type(APPLY) } \
    FUNCTION void print_##type(const struct type *m, struct buffer *to) { FIELDS_##type(PRINT) }   \
    FUNCTION void handle_##type(struct store *store, struct buffer *log) {                         \
        struct type sent, received;                                                                \
        uint8_t bytes[256];                                                                        \
        struct buffer wire = {bytes, bytes + sizeof bytes};                                        \
        do make_##type(&sent);                                                                     \
        while (!valid_##type(&sent));                                                              \
        encode_##type(&sent, &wire);                                                               \
        wire = (struct buffer){bytes, wire.at};                                                    \
        decode_##type(&received, &wire);                                                           \
        check(valid_##type(&received));                                                            \
        apply_##type(&received, store);                                                            \
        print_##type(&received, log);                                                              \
    }
MESSAGES(DEFINE)

#define HANDLER(type) handle_##type,
handler *const handlers[] = {MESSAGES(HANDLER)};
const unsigned handler_count = sizeof handlers / sizeof *handlers;
