// Updates to records with a RegVault-protected field. There are far more than the CLB holds, so nearly every
// operation runs the cipher. With PLAIN defined it leaves the cipher out, so that QEMU can check the checksum.
#include "runtime.h"

enum { RECORDS = 256 };
static struct record { uint64_t secret, uses, history[2]; } records[RECORDS];

// All eight bytes, under key a, with the field's address as the tweak.
#ifdef PLAIN
#define ENCRYPT "xor %0, %1, %2"
#define DECRYPT "xor %0, %1, %2"
#else
#define ENCRYPT ".insn r 0x6b, 2, 0x70, %0, %1, %2"
#define DECRYPT ".insn r 0x6b, 2, 0x71, %0, %1, %2"
#endif

static void store_secret(uint64_t *field, uint64_t value) {
    __asm__ volatile(ENCRYPT : "=r"(*field) : "r"(value), "r"(field));
}

static uint64_t load_secret(const uint64_t *field) {
    uint64_t value;
    __asm__ volatile(DECRYPT : "=r"(value) : "r"(*field), "r"(field));
    return value;
}

void setup(void) {
#ifndef PLAIN
    __asm__ volatile("csrw 0x5f2, %0; csrw 0x5f3, %1" : : "r"(0xec2802d4e0a488e9), "r"(0x84be85ce9804e94b));
#endif
    for (uint64_t i = 0; i < RECORDS; i++) {
        store_secret(&records[i].secret, i);
        check(records[i].secret != i);
    }
}

uint64_t run(void) {
    uint64_t sum = 0;
    for (long round = 0; round < ROUNDS; round++) {
        struct record *record = &records[random32() % RECORDS];
        uint64_t secret = load_secret(&record->secret);
        sum = mix(sum, secret ^ record->history[record->uses++ % 2]);
        record->history[secret % 2] = sum;
        store_secret(&record->secret, mix(secret, sum));
    }
    return sum;
}
