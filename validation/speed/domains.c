// A U-mode program that opens a SealPK domain, updates a record in its page, and closes it again.
// With PLAIN defined it leaves the keys out, so that QEMU can check the checksum.
#include "vm.h"

enum { DOMAINS = 8, BASE = 0x40000000, WORDS = 6, RECORDS = 16, CLOSED = 3 };
static _Alignas(PAGE) uint64_t frames[DOMAINS][PAGE / 8];
static volatile uint64_t faults;

// Each key lies in its own row of the PKR.
static uint64_t key_of(unsigned domain) { return 33 * domain + 1; }

static void set_rights(unsigned domain, uint64_t rights) {
    uint64_t key = key_of(domain), row = rights << 2 * (key % 32);
#ifdef PLAIN
    __asm__ volatile("" : : "r"(key), "r"(row) : "memory");
#else
    __asm__ volatile(".insn r 0x2b, 3, 16, zero, %0, %1" : : "r"(key), "r"(row) : "memory"); // WRPKR
#endif
}

static uint64_t *leaf_entry(uintptr_t virtual) {
    uint64_t satp;
    __asm__ volatile("csrr %0, satp" : "=r"(satp));
    uint64_t *table = (uint64_t *)(satp << 20 >> 8);
    for (int shift = 30; shift > 12; shift -= 9) table = (uint64_t *)(table[virtual >> shift & 511] >> 10 << 12);
    return &table[virtual >> 12 & 511];
}

void kernel_trap(uint64_t x[32], uint64_t cause, uint64_t address) {
    check(cause == CAUSE_LOAD_FAULT && address == BASE);
    faults++;
    x[0] += 4;
}

static uint64_t user_main(void) {
    uint64_t sum = 0;
    for (long round = 0; round < ROUNDS; round++) {
        uint32_t r = random32();
        unsigned domain = r % DOMAINS;
        // The domains' records lie in different cache sets.
        uint64_t *record = (uint64_t *)(uintptr_t)(BASE + domain * PAGE) + (domain * RECORDS + r / 256 % RECORDS) * WORDS % 504;
        set_rights(domain, 0);
        for (int i = 0; i < WORDS; i++) record[i] = sum = mix(sum, record[i]);
        set_rights(domain, CLOSED);
    }
#ifndef PLAIN
    __asm__ volatile("ld zero, 0(%0)" : : "r"(BASE) : "memory");
    check(faults == 1);
#endif
    return sum;
}

void setup(void) {
    vm_init();
    for (unsigned domain = 0; domain < DOMAINS; domain++) {
        uintptr_t page = BASE + domain * PAGE;
        vm_map(page, frames[domain], PTE_R | PTE_W | PTE_U);
#ifdef PLAIN
        check(*leaf_entry(page) & PTE_V);
#else
        *leaf_entry(page) |= key_of(domain) << 54;
#endif
        flush_page(page);
        set_rights(domain, CLOSED);
    }
}

uint64_t run(void) { return run_user(user_main); }
