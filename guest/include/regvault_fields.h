/* Fields that are encrypted in memory, in the three forms of RegVault II's Figure 9, for any compiler.
 *
 * The tweak is the field's address. So store to a field before loading it, and copy it only by a load and a store: zeros,
 * `memcpy` and the assignment of a structure give garbage or a failed check. A loaded value is plaintext, which the
 * compiler may spill, and at -O0 always does. */
#ifndef REGVAULT_FIELDS_H
#define REGVAULT_FIELDS_H

#include "regvault.h"

#ifndef REGVAULT_FIELD_KEY
#define REGVAULT_FIELD_KEY REGVAULT_KEY_B
#endif

#define REGVAULT_INLINE static __inline__ __attribute__((always_inline))

/* A change turns it into garbage, which faults when it is used. */
typedef struct { unsigned long cipher; } regvault_pointer;
/* A change makes the next load an illegal instruction. */
typedef struct { unsigned long cipher; } regvault_u32;
typedef struct { unsigned long low, high; } regvault_u64;

REGVAULT_INLINE void regvault_store_pointer(regvault_pointer *field, const void *value) {
    field->cipher = regvault_encrypt(REGVAULT_FIELD_KEY, value, field, 0, 7);
}

REGVAULT_INLINE void *regvault_load_pointer(const regvault_pointer *field) {
    return (void *)regvault_decrypt(REGVAULT_FIELD_KEY, field->cipher, field, 0, 7);
}

REGVAULT_INLINE void regvault_store_u32(regvault_u32 *field, unsigned value) {
    field->cipher = regvault_encrypt(REGVAULT_FIELD_KEY, value, field, 0, 3);
}

REGVAULT_INLINE unsigned regvault_load_u32(const regvault_u32 *field) {
    return (unsigned)regvault_decrypt(REGVAULT_FIELD_KEY, field->cipher, field, 0, 3);
}

REGVAULT_INLINE void regvault_store_u64(regvault_u64 *field, unsigned long value) {
    field->low = regvault_encrypt(REGVAULT_FIELD_KEY, value, &field->low, 0, 3);
    field->high = regvault_encrypt(REGVAULT_FIELD_KEY, value, &field->high, 4, 7);
}

/* It needs the default `regvault.fill` of 0. */
REGVAULT_INLINE unsigned long regvault_load_u64(const regvault_u64 *field) {
    unsigned long low = regvault_decrypt(REGVAULT_FIELD_KEY, field->low, &field->low, 0, 3);
    return low | regvault_decrypt(REGVAULT_FIELD_KEY, field->high, &field->high, 4, 7);
}

#endif
