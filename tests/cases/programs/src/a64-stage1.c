/* Stage 1 at EL1: each kind of fault at each level, permissions, PAN and UAO, hardware flags, tags, AT and ASIDs. */
#include "a64_tables.h"

static void faults(void) {
    eq("beyond the lower half", ABORT(load(EL1H, BIT(39))), 0x2504);
    eq("translation, level 1", ABORT(load(EL1H, 3 * RAM)), 0x2505);
    eq("translation, level 2", ABORT(store(EL1H, WINDOW + BIT(21))), 0x2546);
    eq("translation, level 3, from EL0", load(EL0, WINDOW + 0x128), 0x92000007);
    yes("FAR and ELR", T.far == WINDOW + 0x128 && T.elr == T.pc);
    eq("translation, on a fetch", fetch(EL1H, WINDOW), 0x86000007);
    map(BLOCK | ACCESSED); eq("a block at level 3", ABORT(load(EL1H, WINDOW)), 0x2507);
    map(LEAF & ~ACCESSED); eq("access flag, level 3", ABORT(load(EL1H, WINDOW)), 0x250b);
    set(&middle[1], RAM | BLOCK); eq("access flag, level 2", ABORT(load(EL1H, WINDOW + BIT(21))), 0x250a);
    set(&root[3], RAM | BLOCK); eq("access flag, level 1", ABORT(load(EL1H, 3 * RAM)), 0x2509);
    map(LEAF | BIT(36)); eq("address size, level 3", ABORT(load(EL1H, WINDOW)), 0x2503);
    set(&root[3], BIT(37) | TABLE); eq("address size, of a table", ABORT(load(EL1H, 3 * RAM)), 0x2501);
    set(&root[3], BIT(35) | TABLE); eq("a table where there is no memory", ABORT(load(EL1H, 3 * RAM)), 0x2516);
    set(&leaves[0], BIT(35) | LEAF); eq("a page where there is none", ABORT(load(EL1H, WINDOW)), 0x2510);
    set(&root[3], RAM | BLOCK | NORMAL | ACCESSED | READ_ONLY); eq("permission, level 1", ABORT(store(EL1H, 3 * RAM)), 0x254d);
    set(&middle[1], root[3]); eq("permission, level 2", ABORT(store(EL1H, WINDOW + BIT(21))), 0x254e);
    map(LEAF);
    eq("the second page of an access", ABORT(load(EL1H, WINDOW + 4093)), 0x2507);
    eq("is the one reported", T.far, WINDOW + 4096);
    eq("the upper half", load(EL1H, UPPER + WINDOW), END);
    WR(tcr_el1, TCR | BIT(23)); map(LEAF); eq("EPD1", ABORT(load(EL1H, UPPER + WINDOW)), 0x2504);
    WR(tcr_el1, TCR);
}

static void permissions(void) {
    map(LEAF); eq("EL0 reads a kernel page", ABORT(load(EL0, WINDOW)), 0x240f);
    eq("but may run it", fetch(EL0, WINDOW), END);
    map(LEAF | USER | READ_ONLY); eq("EL0 reads its page", load(EL0, WINDOW), END);
    eq("and cannot write it", ABORT(store(EL0, WINDOW)), 0x244f);
    eq("dc zva writes", ABORT(run(EL1H, CODE("dc zva,x0"), WINDOW + 100, 0)), 0x254f);
    eq("EL1 runs a user page", fetch(EL1H, WINDOW), END);
    map(LEAF | USER); eq("unless EL0 can write it", ABORT(fetch(EL1H, WINDOW)), 0x210f);
    map(LEAF | PXN); eq("PXN", ABORT(fetch(EL1H, WINDOW)), 0x210f);
    map(LEAF | UXN); eq("UXN", ABORT(fetch(EL0, WINDOW)), 0x200f);

    u64 table = middle[0];
    map(LEAF | USER | READ_ONLY);
    set(&middle[0], table | BIT(59)); eq("PXNTable", ABORT(fetch(EL1H, WINDOW)), 0x210f);
    set(&middle[0], table | BIT(60)); eq("UXNTable", ABORT(fetch(EL0, WINDOW)), 0x200f);
    set(&middle[0], table | BIT(61)); eq("APTable keeps EL0 out", ABORT(load(EL0, WINDOW)), 0x240f);
    set(&middle[0], table | BIT(62)); map(LEAF); eq("APTable forbids writes", ABORT(store(EL1H, WINDOW)), 0x254f);
    WR(tcr_el1, TCR | BIT(41)); map(LEAF); eq("HPD lifts that", store(EL1H, WINDOW), END);
    WR(tcr_el1, TCR); set(&middle[0], table);
}

static void pan_and_uao(void) {
    u64 pan = EL1H | BIT(22), uao = EL1H | BIT(23), unprivileged = CODE("ldtr x1,[x0]");
    map(LEAF | USER);
    eq("without PAN", load(EL1H, WINDOW), END);
    eq("PAN stops a load", ABORT(load(pan, WINDOW)), 0x250f);
    eq("and a store", ABORT(store(pan, WINDOW)), 0x254f);
    eq("msr pan acts at once", ABORT(run(EL1H, CODE("ldr x1,[x0]\nmsr pan,#1\nldr x1,[x0]"), WINDOW, 0)), 0x250f);
    eq("ldtr passes it", run(pan, unprivileged, WINDOW, 0), END);
    eq("but not with UAO", ABORT(run(pan | uao, unprivileged, WINDOW, 0)), 0x250f);
    DO("msr pan,#0"); map(LEAF);
    eq("ldtr has EL0's rights", ABORT(run(EL1H, unprivileged, WINDOW, 0)), 0x250f);
    eq("and with UAO the kernel's", run(uao, unprivileged, WINDOW, 0), END);
    eq("an exception clears UAO", RD(uao), 0);
    eq("with SPAN it leaves PAN", RD(pan), 0);
    WR(sctlr_el1, SCTLR_ON & ~BIT(23)); run(EL0, CODE(""), 0, 0); eq("without, it sets PAN", RD(pan), BIT(22));
    WR(sctlr_el1, SCTLR_ON); DO("msr pan,#0");
}

static void flags_and_tags(void) {
    u64 clean = (LEAF & ~ACCESSED) | READ_ONLY | DBM, kept = ACCESSED | READ_ONLY;
    WR(tcr_el1, TCR | BIT(39)); map(clean);
    eq("HA lets a load in", load(EL1H, WINDOW), END);
    eq("and sets the flag", R64(leaves) & kept, kept);
    eq("DBM needs HD", ABORT(store(EL1H, WINDOW)), 0x254f);
    WR(tcr_el1, TCR | BIT(39) | BIT(40)); map(clean); load(EL1H, WINDOW);
    eq("HD lets a store in", store(EL1H, WINDOW), END);
    eq("and marks the page", R64(leaves) & kept, ACCESSED);
    map(clean & ~DBM); eq("HD needs DBM", ABORT(store(EL1H, WINDOW)), 0x254f);

    u64 tag = 0x5aUL << 56;
    WR(tcr_el1, TCR); map(LEAF); eq("a tag is part of the address", ABORT(load(EL1H, tag | WINDOW)), 0x2504);
    WR(tcr_el1, TCR | BIT(37)); map(LEAF); eq("TBI0 ignores it", load(EL1H, tag | WINDOW), END);
    load(EL1H, tag | (WINDOW + 4096)); eq("FAR keeps it", T.far, tag | (WINDOW + 4096));
    run(EL1H, CODE("br x0"), tag | (WINDOW + 8), 0); eq("a branch drops it", T.elr, WINDOW + 12);
    eq("not in the upper half", ABORT(load(EL1H, (UPPER + WINDOW) ^ tag)), 0x2504);
    WR(tcr_el1, TCR);
}

#define AT(operation, address) ({ SYS("at " operation, address); RD(par_el1); })

static void translations(void) {
    map(LEAF | USER | READ_ONLY);
    eq("at gives the page", AT("s1e1r", WINDOW) - (u64)pages[0], 0xffUL << 56 | 0xb80);
    eq("or the fault", AT("s1e0w", WINDOW), 0x81f);
    eq("at any level", AT("s1e0r", WINDOW + BIT(22)), 0x80d);
    DO("msr pan,#1");
    eq("only its own form heeds PAN", (AT("s1e1r", WINDOW) & 1) << 1 | (AT("s1e1rp", WINDOW) & 1), 1);
    DO("msr pan,#0");
}

/* Whether a TLBI instruction brings in a change of the window's page. */
#define REMAPS(flags, operation, operand) ({ \
    map(flags); load(EL1H, WINDOW); R64(leaves) = (u64)pages[1] | (flags); \
    SYS("tlbi " operation, operand); load(EL1H, WINDOW); T.x1 == 0x2222; })

static void maintenance(void) {
    static u64 other_root[512] PAGE;
    u64 asid = 5UL << 48, page = WINDOW >> 12;
    WR(ttbr0_el1, (u64)root | asid);
    yes("vae1", REMAPS(LEAF | LOCAL, "vae1", asid | page));
    yes("vale1is", REMAPS(LEAF | LOCAL, "vale1is", asid | page));
    yes("vaae1", REMAPS(LEAF | LOCAL, "vaae1", page));
    yes("vaale1is", REMAPS(LEAF | LOCAL, "vaale1is", page));
    yes("aside1", REMAPS(LEAF | LOCAL, "aside1", asid));
    yes("vae1 takes a global page of any ASID", REMAPS(LEAF, "vae1is", 9UL << 48 | page));

    map(LEAF | LOCAL); load(EL1H, WINDOW);
    other_root[0] = root[0], other_root[1] = root[1];
    DO("dsb sy"); WR(ttbr0_el1, (u64)other_root | 6UL << 48);
    eq("another ASID does not see the page", ABORT(load(EL1H, WINDOW)), 0x2505);
    WR(ttbr0_el1, (u64)root | asid);
    eq("the first one still does", load(EL1H, WINDOW), END);
}

int main(void) {
    start_mmu();
    faults(), permissions(), pan_and_uao(), flags_and_tags(), translations(), maintenance();
    WR(sctlr_el1, SCTLR_ON | 2);
    eq("SCTLR.A", ABORT(load(EL1H, WINDOW + 4)), 0x2521);
    return done(0);
}
