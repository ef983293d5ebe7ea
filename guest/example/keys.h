/* What each of RegVault's keys protects. */
#ifndef KEYS_H
#define KEYS_H

#include "regvault.h"

/* One key for each kind of data, so that a ciphertext of one kind is useless as another. */
#define RETURN_KEY REGVAULT_KEY_T
#define DATA_KEY REGVAULT_KEY_A
#define CONTEXT_KEY REGVAULT_KEY_B

#ifndef __ASSEMBLER__

typedef unsigned long word;

/* Each key is made from the master key when it is needed, so none is ever in memory. */
#define derive_key(key, owner)                                                     \
    regvault_set_key(key, regvault_encrypt(REGVAULT_KEY_MASTER, 2 * (key), owner, 0, 7), \
                     regvault_encrypt(REGVAULT_KEY_MASTER, 2 * (key) + 1, owner, 0, 7))

/* A 32-bit value takes a whole word: the other four bytes are the integrity check. The tweak is the word's address,
   so one task's value cannot be copied over another's. */
static inline void store_protected(word *place, unsigned value) {
    *place = regvault_encrypt(DATA_KEY, value, place, 0, 3);
}

static inline unsigned load_protected(const word *place) {
    return (unsigned)regvault_decrypt(DATA_KEY, *place, place, 0, 3);
}

#endif
#endif
