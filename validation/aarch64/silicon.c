// Our own forms of the microbenchmarks that have been published for Cortex-A55 boards. Each line that it prints is a
// name, a number of cycles, and how many operations or bytes they were for.
#include <arm_neon.h>

#include "runtime.h"

#define KIB 1024ul
#define MIB (1024 * KIB)
// The same 128 MiB of RAM, in pages and in blocks of 2 MiB.
#define RAM 0x48000000ul
#define PAGED ((uint8_t *)0x80000000)
#define HUGE ((uint8_t *)0xc0000000)
#define TIMES(n, code) ".rept " #n "\n" code "\n.endr\n"

extern uint64_t root_table[];
static _Alignas(4096) uint64_t middle[512], blocks[512], leaves[64 * 512];

void setup(void) {
    for (uint64_t page = 0; page < 64 * 512; page++) leaves[page] = (RAM + page * 4096) | 0x707;
    for (uint64_t block = 0; block < 64; block++) {
        middle[block] = (uint64_t)&leaves[512 * block] | 3;
        blocks[block] = (RAM + block * 2 * MIB) | 0x705;
    }
    root_table[2] = (uint64_t)middle | 3, root_table[3] = (uint64_t)blocks | 3;
    __asm__ volatile("dsb sy; isb" ::: "memory");
}

static uint64_t now(void) {
    uint64_t cycles;
    __asm__ volatile("isb; mrs %0, pmccntr_el0" : "=r"(cycles) : : "memory");
    return cycles;
}

// The cycles of a statement's second run.
#define TIME(statement) ({ statement; uint64_t start_ = now(); statement; now() - start_; })

static void print_number(uint64_t value) {
    if (value >= 10) print_number(value / 10);
    semihost(SYS_WRITEC, &(char){'0' + value % 10});
}

static void row(const char *name, uint64_t cycles, uint64_t count) {
    semihost(SYS_WRITE0, name);
    for (int field = 0; field < 2; field++) semihost(SYS_WRITE0, " "), print_number(field ? count : cycles);
    semihost(SYS_WRITE0, "\n");
}

// Follows pointers through a random cycle of all the lines in a buffer.
static void chase(const char *name, uint64_t size) {
    void **line = (void **)HUGE, *at = line;
    for (uint64_t i = 0; i < size / 64; i++) line[8 * i] = &line[8 * i];
    for (uint64_t i = size / 64 - 1; i > 0; i--) {
        void **other = &line[8 * (random32() % i)], *kept = *other;
        *other = line[8 * i], line[8 * i] = kept;
    }
    row(name, TIME(for (int i = 0; i < 1000; i++) __asm__ volatile(TIMES(100, "ldr %0, [%0]") : "+r"(at))), 100000);
}

static void indexed_chase(void) {
    static uint64_t next[4] = {1, 2, 3, 0};
    uint64_t at = 0;
    uint64_t cycles = TIME(for (int i = 0; i < 1000; i++)
        __asm__ volatile(TIMES(100, "ldr %0, [%1, %0, lsl #3]") : "+r"(at) : "r"(next), "m"(next)));
    row("indexed_chase", cycles, 100000);
}

enum { READS = 200000 };

// Reads bytes of zeros at random, one or two at a time. The next addresses depend on what was read.
static __attribute__((noipa)) void read_randomly(const uint8_t *buffer, uint64_t size, int is_dual) {
    static uint64_t kept = 1;
    uint64_t seed = kept, zero;
    for (int i = 0; i < READS; i++) {
        seed = seed * 6364136223846793005 + 1442695040888963407;
        uint64_t first = seed >> 38 & (size - 1), second = seed >> 12 & (size - 1);
        if (is_dual) __asm__ volatile("ldrb %w0, [%2, %3]; ldrb %w1, [%2, %1]; orr %0, %0, %1" : "=&r"(zero), "+r"(second) : "r"(buffer), "r"(first));
        else __asm__ volatile("ldrb %w0, [%1, %2]" : "=r"(zero) : "r"(buffer), "r"(first));
        seed |= zero;
    }
    kept = seed;
}

// The time beyond that of hits in L1.
static void random_read(const char *name, const uint8_t *buffer, uint64_t size, int is_dual) {
    uint64_t hits = TIME(read_randomly(buffer, KIB, is_dual));
    row(name, TIME(read_randomly(buffer, size, is_dual)) - hits, READS);
}

static void copy(uint8_t *to, const uint8_t *from, uint64_t size) {
    for (uint64_t at = 0; at < size; at += 64)
        __asm__ volatile("ldp q0, q1, [%1]; ldp q2, q3, [%1, #32]; stp q0, q1, [%0]; stp q2, q3, [%0, #32]"
                         : : "r"(to + at), "r"(from + at) : "v0", "v1", "v2", "v3", "memory");
}

static void fill(uint8_t *to, uint64_t size) {
    for (uint64_t at = 0; at < size; at += 64)
        __asm__ volatile("stp %q1, %q1, [%0]; stp %q1, %q1, [%0, #32]" : : "r"(to + at), "w"(vdupq_n_u8(0)) : "memory");
}

// AES-128 in CBC mode, scheduled as in OpenSSL, whose figure is the published one: the next block takes in both the
// last key and the first while this one is under way, so that only rounds depend on each other.
static void encrypt(uint8_t *data, uint64_t size) {
    uint8x16_t keys[11], state = vdupq_n_u8(0), input = state, output = state;
    _Pragma("GCC unroll 11") for (int round = 0; round < 11; round++) keys[round] = vld1q_u8(data + 16 * round);
    uint8x16_t outer_keys = veorq_u8(keys[0], keys[10]);
    for (uint8_t *at = data; at < data + size; at += 16) {
        _Pragma("GCC unroll 9") for (int round = 0; round < 9; round++) {
            __asm__ volatile("aese %0.16b, %1.16b; aesmc %0.16b, %0.16b" : "+w"(state) : "w"(round ? keys[round] : input));
            if (round == 0) __asm__ volatile("str %q0, [%1]" : : "w"(output), "r"(at) : "memory");
            if (round == 2) __asm__ volatile("ldr %q0, [%1, #32]" : "=w"(input) : "r"(at));
            if (round == 6) __asm__ volatile("eor %0.16b, %0.16b, %1.16b" : "+w"(input) : "w"(outer_keys));
        }
        __asm__ volatile("aese %0.16b, %1.16b" : "+w"(state) : "w"(keys[9]));
        output = veorq_u8(state, keys[10]);
    }
}

static void multiply_add(void) {
    for (int i = 0; i < 1000; i++)
        __asm__ volatile(TIMES(12, ".irp n, 0,1,2,3,4,5,6,7\n fmla v\\n\\().4s, v16.4s, v16.4s\n .endr")
                         : : : "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7");
}

uint64_t run(void) {
    random_read("read_64k", PAGED, 64 * KIB, 0);
    random_read("read_128k", PAGED, 128 * KIB, 0);
    random_read("read_256k", PAGED, 256 * KIB, 0);
    random_read("read_1m", PAGED, MIB, 0);
    random_read("read_4m", PAGED, 4 * MIB, 0);
    random_read("read_16m", PAGED, 16 * MIB, 0);
    random_read("read_64m", PAGED, 64 * MIB, 0);
    random_read("read_64m_huge", HUGE, 64 * MIB, 0);
    random_read("dual_256k", PAGED, 256 * KIB, 1);
    random_read("dual_64m_huge", HUGE, 64 * MIB, 1);
    row("memcpy", TIME(copy(PAGED + 64 * MIB, PAGED, 8 * MIB)), 8 * MIB);
    row("memset", TIME(fill(PAGED, 8 * MIB)), 8 * MIB);
    row("aes_128", TIME(encrypt(HUGE, 16 * KIB)), 16 * KIB);
    row("fmla", TIME(multiply_add()), 1000 * 96 * 8);
    chase("chase", 4 * KIB);
    indexed_chase();
    chase("chase_256k", 256 * KIB);
    halt(0);
}
