/* Stage 2: each kind of fault, what EL2 is told, execution by level, hardware flags, AT, and VMIDs. */
#include "a64_tables.h"

#define READ BIT(6)
#define WRITE BIT(7)
#define MEMORY (15UL << 2 | 3 << 8 | ACCESSED)
#define GUEST_LEAF (TABLE | MEMORY | READ | WRITE)
#define HCR (BIT(31) | 1)
/* 40 bits in and out, from level 1, in two tables side by side. */
#define VTCR 0x80023558UL
#define HIGH (1UL << 39)

static u64 root2[1024] __attribute__((aligned(8192))), middle2[512] PAGE, leaves2[512] PAGE;

static void set2(u64 *entry, u64 value) {
    *(volatile u64 *)entry = value;
    DO("dsb sy\ntlbi vmalls12e1\ndsb sy\nisb");
}

static void map2(u64 flags) { set2(&leaves2[0], (u64)pages[0] | flags); }

static void faults(void) {
    eq("beyond 40 bits is stage 1's", (load(EL1H, BIT(44)), ABORT(T.x1)), 0x2500);
    eq("translation, level 1", ABORT(load(EL1H, 3 * RAM)), 0x2405);
    eq("translation, level 2", ABORT(store(EL1H, WINDOW + BIT(21))), 0x2446);
    eq("translation, level 3, from EL0", ABORT(load(EL0, WINDOW + 0x5128)), 0x2407);
    yes("FAR and HPFAR", T.far == WINDOW + 0x5128 && RD(hpfar_el2) == (WINDOW + 0x5000) >> 8);
    eq("translation, on a fetch", fetch(EL1H, WINDOW), 0x82000007);
    map2(GUEST_LEAF & ~ACCESSED); eq("access flag", ABORT(load(EL1H, WINDOW)), 0x240b);
    map2(GUEST_LEAF | BIT(40)); eq("address size", ABORT(load(EL1H, WINDOW)), 0x2403);
    map2(GUEST_LEAF & ~WRITE); eq("no right to write", ABORT(store(EL1H, WINDOW)), 0x244f);
    map2(GUEST_LEAF & ~READ); eq("no right to read", ABORT(load(EL1H, WINDOW)), 0x240f);
    eq("which leaves the other", store(EL1H, WINDOW), END);
    set2(&root2[512 + 2], root2[2]); map2(GUEST_LEAF);
    eq("the second root table", (load(EL1H, HIGH + WINDOW), T.x1), 0x1111);
}

static void syndromes(void) {
    map2(0);
    eq("ldr x", run(EL1H, CODE("ldr x7,[x0]"), WINDOW, 0), 0x93c78007);
    eq("ldrsh w", run(EL1H, CODE("ldrsh w3,[x0,x1]"), WINDOW, 0), 0x93630007);
    eq("ldursw", run(EL1H, CODE("ldursw x4,[x0,#4]"), WINDOW, 0), 0x93a48007);
    eq("strb", run(EL1H, CODE("strb wzr,[x0]"), WINDOW, 0), 0x931f0047);
    eq("stlr", run(EL1H, CODE("stlr w2,[x0]"), WINDOW, 0), 0x93824047);
    eq("none with write-back", run(EL1H, CODE("ldr x7,[x0],#8"), WINDOW, 0), 0x92000007);
    eq("none for a pair", run(EL1H, CODE("stp x1,x2,[x0]"), WINDOW, 0), 0x92000047);
    eq("none for an exclusive", run(EL1H, CODE("ldxr x1,[x0]"), WINDOW, 0), 0x92000007);
}

static void execution(void) {
    /* At EL0 the page's `hvc` is undefined, which EL1 passes on. */
    for (u64 never = 0; never < 4; never++) {
        map2(GUEST_LEAF | never << 53);
        eq("XN at EL1", fetch(EL1H, WINDOW), never == 1 || never == 2 ? 0x8200000f : END);
        eq("XN at EL0", fetch(EL0, WINDOW), never >= 2 ? 0x8200000f : GUEST);
    }
}

static void both_stages(void) {
    map2(GUEST_LEAF); start_mmu();
    set(&leaves[7], WINDOW | LEAF);
    eq("through both stages", (load(EL1H, WINDOW + 0x7000), T.x1), 0x1111);
    map2(0); load(EL1H, WINDOW + 0x7000);
    yes("FAR is virtual, HPFAR is not", T.far == WINDOW + 0x7000 && RD(hpfar_el2) == WINDOW >> 8);
    set(&leaves[7], WINDOW | LEAF | READ_ONLY);
    eq("stage 1 faults first", (store(EL1H, WINDOW + 0x7000), ABORT(T.x1)), 0x254f);

    /* The window's own table is now reached through it. */
    u64 table = middle[0];
    pages[0][7] = (u64)pages[1] | (LEAF & ~ACCESSED);
    set(&middle[0], WINDOW | TABLE);
    eq("a fault on the walk", load(EL1H, WINDOW + 0x7000), 0x92000087);
    eq("names the table", RD(hpfar_el2), WINDOW >> 8);
    WR(tcr_el1, TCR | BIT(39)); map2(GUEST_LEAF & ~WRITE);
    eq("setting an access flag is a write", load(EL1H, WINDOW + 0x7000) & ~BIT(6), 0x9200008f);
    WR(hcr_el2, HCR | 4); map2(GUEST_LEAF & ~(15 << 2));
    eq("PTW refuses a table in Device memory", load(EL1H, WINDOW + 0x7000) & ~3UL, 0x9200008c);
    WR(hcr_el2, HCR); set(&middle[0], table); map2(GUEST_LEAF);

    SYS("at s1e1r", WINDOW + 0x7000); eq("at, stage 1", RD(par_el1) & 0xfffffff001, WINDOW);
    SYS("at s12e1r", WINDOW + 0x7000); yes("at, both stages", (RD(par_el1) & 0xfffffff001) == (u64)pages[0]);
    map2(0); SYS("at s12e1r", WINDOW + 0x7000); eq("at, a fault of stage 2", RD(par_el1), 0xa0f);
    WR(sctlr_el1, SCTLR_BASE);
}

static void flags_and_maintenance(void) {
    static u64 other_root[1024] __attribute__((aligned(8192)));
    WR(vtcr_el2, VTCR | BIT(21) | BIT(22)); map2((GUEST_LEAF & ~ACCESSED & ~WRITE) | DBM);
    load(EL1H, WINDOW); eq("HA", R64(leaves2) & (ACCESSED | WRITE), ACCESSED);
    eq("HD", store(EL1H, WINDOW), END);
    eq("marks the page", R64(leaves2) & WRITE, WRITE);

    R64(leaves2) = (u64)pages[1] | GUEST_LEAF;
    SYS("tlbi ipas2e1", WINDOW >> 12); DO("tlbi vmalle1\ndsb sy\nisb");
    eq("ipas2e1, then vmalle1", (load(EL1H, WINDOW), T.x1), 0x2222);
    R64(leaves2) = (u64)pages[0] | GUEST_LEAF;
    DO("dsb sy\ntlbi alle1\ndsb sy\nisb");
    eq("alle1", (load(EL1H, WINDOW), T.x1), 0x1111);

    other_root[1] = root2[1];
    DO("dsb sy"); WR(vttbr_el2, (u64)other_root | 2UL << 48);
    eq("another VMID does not see the page", ABORT(load(EL1H, WINDOW)), 0x2405);
    WR(vttbr_el2, (u64)root2 | 1UL << 48);
    eq("the first one still does", load(EL1H, WINDOW), END);
}

int main(void) {
    make_tables();
    root2[1] = RAM | BLOCK | MEMORY | READ | WRITE;
    root2[2] = (u64)middle2 | TABLE;
    middle2[0] = (u64)leaves2 | TABLE;
    WR(vtcr_el2, VTCR), WR(vttbr_el2, (u64)root2 | 1UL << 48), WR(hcr_el2, HCR);
    faults(), syndromes(), execution(), both_stages(), flags_and_maintenance();
    return done(0);
}
