// A just-in-time compiler that never stops: each round writes a new function, runs fence.i and calls it.
#include "runtime.h"

enum { WORDS = 1 << 14, ADDI_A0 = 0x00050513, XORI_A0 = 0x00054513, RET = 0x00008067 };
static _Alignas(4096) uint32_t code[WORDS];

uint64_t run(void) {
    uint64_t value = 0, expected = 0;
    size_t at = 0;
    for (long round = 0; round < ROUNDS; round++) {
        uint32_t length = 8 + random32() % 32;
        if (at + length + 1 > WORDS) at = 0;
        uint64_t (*function)(uint64_t) = (uint64_t (*)(uint64_t))&code[at];
        for (uint32_t i = 0; i < length; i++) {
            uint32_t r = random32();
            int64_t immediate = (int32_t)r >> 20;
            code[at++] = (r & 0xfff00000) | (r & 1 ? ADDI_A0 : XORI_A0);
            expected = r & 1 ? expected + immediate : expected ^ immediate;
        }
        code[at++] = RET;
        __asm__ volatile("fence.i" : : : "memory");
        value = function(value);
        check(value == expected);
    }
    return value;
}
