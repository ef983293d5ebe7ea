/* Page tables for the AArch64 guests: a GiB of devices and one of RAM at their own addresses, then a window. */
#include "a64.h"

#define WINDOW 0x80000000UL
#define UPPER 0xffffff8000000000UL
#define RAM 0x40000000UL

/* Descriptors. Attribute 0 is Device memory, and 1 is write-back. */
#define BLOCK 1UL
#define TABLE 3UL
#define NORMAL (1UL << 2 | 3 << 8)
#define USER BIT(6)
#define READ_ONLY BIT(7)
#define ACCESSED BIT(10)
#define LOCAL BIT(11)
#define DBM BIT(51)
#define PXN BIT(53)
#define UXN BIT(54)
#define LEAF (TABLE | NORMAL | ACCESSED)
#define MAIR 0xff00

/* Both halves have 39 bits, and physical addresses 36. */
#define TCR (0x80193519UL | 0x3500UL << 16 | BIT(32))
#define SCTLR_ON (SCTLR_BASE | 0x1005)

static u64 root[512] PAGE, middle[512] PAGE, leaves[512] PAGE;
static u64 pages[2][512] PAGE;

HELPER void make_tables(void) {
    root[0] = BLOCK | ACCESSED | PXN | UXN;
    root[1] = RAM | BLOCK | NORMAL | ACCESSED;
    root[2] = (u64)middle | TABLE;
    middle[0] = (u64)leaves | TABLE;
    pages[0][0] = 0x1111, pages[1][0] = 0x2222;
    /* Both pages can also be run. */
    *(u32 *)&pages[0][1] = *(u32 *)&pages[1][1] = EL == 2 ? 0xd4000002 : 0xd4000001;
    for (int page = 0; page < 2; page++) SYS("dc cvau", pages[page]);
    DO("ic iallu");
}

HELPER void start_mmu(void) {
    make_tables();
    WR(mair_el1, MAIR), WR(tcr_el1, TCR), WR(ttbr0_el1, root), WR(ttbr1_el1, root);
    WR(sctlr_el1, SCTLR_ON);
}

/* Changes a descriptor of EL1's regime, or of the host's. */
HELPER void set(u64 *entry, u64 value) {
    *(volatile u64 *)entry = value;
    DO("dsb sy\ntlbi vmalle1\ndsb sy\nisb");
}

/* Maps the window's first page. */
HELPER void map(u64 flags) { set(&leaves[0], (u64)pages[0] | flags); }

HELPER u64 load(u64 level, u64 address) { return run(level, CODE("ldr x1,[x0]"), address, 0); }
HELPER u64 store(u64 level, u64 address) { return run(level, CODE("str x1,[x0]"), address, 0x1111); }
HELPER u64 fetch(u64 level, u64 page) { return run(level, page + 8, 0, 0); }
