// Runs each test's instruction at EL0, and prints a digest of all that it may have changed. With VERBOSE it prints
// the state itself. xtask writes the tests, and compares the output with QEMU's.
#include "runtime.h"

enum { PAGE = 4096, CODE_PAGE = 256, HOLE_PAGE = 300, READ_ONLY_PAGE = 302, POOL = 4096 };
#define WINDOW 0x80000000ul

struct test {
    uint32_t code[2];       // something to set the scene, and the instruction
    uint16_t x_at, v_at;    // where the registers' values begin in the pool
    uint32_t fpcr, status;  // NZCV and FPSR together
    int32_t index;
    uint64_t base;          // zero unless the instruction accesses memory
};

// differential.S knows this layout.
struct state {
    uint64_t x[32], spsr, elr, esr, far, fpcr, fpsr, v[64];
};

extern const uint64_t pool[2 * POOL + 512];
extern const struct test tests[], tests_end[];
extern uint64_t root_table[];
void enter(struct state *state);

static _Alignas(PAGE) uint64_t middle[512], leaves[512], data[PAGE / 8];
static _Alignas(PAGE) uint32_t code[PAGE / 4];
static char output[1 << 16], *at = output;

static void flush(void) {
    *at = 0;
    semihost(SYS_WRITE0, at = output);
}

static void print(uint64_t value, char end) {
    for (int shift = 60; shift >= 0; shift -= 4) *at++ = "0123456789abcdef"[value >> shift & 15];
    *at++ = end;
    if (at > output + sizeof output - 32) flush();
}

// 2 MiB for EL0. Nearly every page is the same page of data, so that any offset from a base lands in it.
void setup(void) {
    enum { USER_PAGE = 0x747, READ_ONLY = 0x80 };
    for (int page = 0; page < 512; page++) leaves[page] = (uint64_t)data | USER_PAGE | 3ul << 53;
    leaves[CODE_PAGE] = (uint64_t)code | USER_PAGE | READ_ONLY;
    leaves[READ_ONLY_PAGE] |= READ_ONLY;
    leaves[HOLE_PAGE] = 0;
    middle[0] = (uint64_t)leaves | 3;
    root_table[WINDOW >> 30] = (uint64_t)middle | 3;
    // EL0 may also use the masks, the cache operations and `wfe`, which QEMU never traps.
    __asm__ volatile("dsb sy; msr sctlr_el1, %0; isb" ::"r"(0x34d45a05ul) : "memory");
}

static uint64_t digest(uint64_t sum, const uint64_t *words, size_t count) {
    while (count--) sum = (sum << 23 | sum >> 41) * 0x9e3779b97f4a7c15 + *words++;
    return sum;
}

static void try(const struct test *test) {
    struct state state = {.spsr = test->status & 0xf0000000, .fpcr = test->fpcr, .fpsr = test->status & 0xfffffff};
    memcpy(state.x, &pool[test->x_at], sizeof state.x);
    memcpy(state.v, &pool[2 * test->v_at], sizeof state.v);
    if (test->base) {
        memcpy(data, &pool[test->v_at], sizeof data);
        if (test->index) state.x[test->code[1] >> 16 & 31] = test->index;
        state.x[test->code[1] >> (test->code[1] >> 24 == 0xd5 ? 0 : 5) & 31] = test->base; // `sys` has it in Rt
    }
    // The rest of the page is undefined instructions.
    code[512] = test->code[0], code[513] = test->code[1];
    __asm__ volatile("dc cvau, %0; dsb ish; ic ivau, %0; dsb ish; isb" ::"r"(&code[512]) : "memory");
    state.elr = WINDOW + CODE_PAGE * PAGE + 4 * 512;
    enter(&state);

    state.fpsr &= 0xfffffff; // QEMU's core has AArch32's flags there
    // An access that faults may have done a part of its work, and may report any of its bytes in that page.
    unsigned class = state.esr >> 26;
    state.far = class == 0x24 ? state.far / PAGE : class == 0x20 || class == 0x22 ? state.far : 0;
    if (class == 0x24) memset(state.v, 0, sizeof state.v);
    uint64_t memory = test->base && class != 0x24 ? digest(0, data, PAGE / 8) : 0;
#ifdef VERBOSE
    for (size_t word = 0; word < sizeof state / 8; word++) print(((uint64_t *)&state)[word], ' ');
    print(memory, '\n');
#else
    print(digest(memory, (uint64_t *)&state, sizeof state / 8), '\n');
#endif
}

uint64_t run(void) {
    for (const struct test *test = tests; test < tests_end; test++) try(test);
    flush();
    halt(0);
}
