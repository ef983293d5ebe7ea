/* What the architecture requires and QEMU 7.2 does not check, what a TLB keeps, and the PMU's exact counts. */
#include "a64_tables.h"

#define RW BIT(31)
/* The syndrome that EL1 took. */
#define AT_EL1(run) ((run) == GUEST ? T.x1 : 0)

static void alignment(void) {
    u64 odd = (u64)pages[0] + 1;
    eq("a misaligned load with the MMU off", ABORT(load(EL2H, odd)), 0x2521);
    eq("dc zva there", ABORT(run(EL2H, CODE("dc zva,x0"), odd, 0)), 0x2561);
    eq("a misaligned pc comes before its abort", run(EL2H, CODE("br x0"), BIT(35) + 2, 0), 0x8a000000);
    start_mmu();
    eq("Normal memory takes the load", load(EL1H, odd), END);
    eq("but not ldapr", ABORT(AT_EL1(run(EL1H, CODE("ldapr x1,[x0]"), odd, 0))), 0x2521);
    eq("or an exclusive store that would fail", ABORT(AT_EL1(run(EL1H, CODE("stxr w1,x2,[x0]"), odd, 0))), 0x2561);
    WR(sp_el1, odd + 7); WR(sctlr_el1, SCTLR_ON | 8);
    eq("SA", AT_EL1(run(EL1H, CODE("ldr x0,[sp]"), 0, 0)), 0x9a000000);
    WR(sp_el0, odd + 7); eq("is not for EL0", AT_EL1(run(EL0, CODE("ldr x0,[sp]"), 0, 0)), 0x9200000d);
    WR(sctlr_el1, SCTLR_ON | 16); eq("SA0 is", AT_EL1(run(EL0, CODE("ldr x0,[sp]"), 0, 0)), 0x9a000000);
    WR(sctlr_el1, SCTLR_ON);
}

static void traps(void) {
    eq("cleaning what is not mapped", AT_EL1(run(EL1H, CODE("dc cvac,x0"), WINDOW, 0)), 0x96000147);
    eq("a trapped msr daifset", AT_EL1(run(EL0, CODE("msr daifset,#2"), 0, 0)), SYSREG(0, 3, 4, 2, 6, 31, 0));
    eq("nTWE, once eret's event is used", AT_EL1(run(EL0, CODE("wfe\nwfe"), 0, 0)), 0x07e00001);
    WR(hcr_el2, RW | BIT(14)); eq("TWE", run(EL1H, CODE("wfe\nsevl\nwfe\nwfe"), 0, 0), 0x07e00001);
    eq("only where it would wait", T.elr - T.pc, 12);
    eq("the EL12 names need VHE", run(EL2H, CODE("mrs x0,sctlr_el12"), 0, 0), UNDEFINED);
    WR(hcr_el2, RW | BIT(20)); eq("TIDCP", EC(run(EL1H, CODE("mrs x1,s3_0_c11_c0_0"), 0, 0)), 0x18);
    WR(hcr_el2, RW | BIT(37)); eq("TEA", ABORT(load(EL1H, 0x0f000000)), 0x2410);
    WR(hcr_el2, RW);
    WR(mdcr_el2, 6 | BIT(5)); eq("TPMCR", EC(run(EL1H, CODE("mrs x0,pmcr_el0"), 0, 0)), 0x18);
    WR(mdcr_el2, 6);
    map(LEAF); root[1] |= READ_ONLY; WR(sctlr_el1, SCTLR_ON | BIT(19)); map(LEAF);
    eq("WXN", ABORT(AT_EL1(fetch(EL1H, WINDOW))), 0x210f);
    WR(sctlr_el1, SCTLR_ON); set(&root[1], root[1] & ~READ_ONLY);
}

/* Whether the window's old page outlasts a TLBI instruction. */
#define OUTLASTS(flags, operation, operand) ({ \
    map(flags); load(EL1H, WINDOW); R64(leaves) = (u64)pages[1] | (flags); \
    SYS("tlbi " operation, operand); load(EL1H, WINDOW); T.x1 == 0x1111; })

static void stale_entries(void) {
    u64 asid = 5UL << 48, page = WINDOW >> 12;
    WR(ttbr0_el1, (u64)root | asid);
    yes("vae1 spares another page", OUTLASTS(LEAF | LOCAL, "vae1", asid | (page + 1)));
    yes("and another ASID", OUTLASTS(LEAF | LOCAL, "vae1", 6UL << 48 | page));
    yes("aside1 spares a global page", OUTLASTS(LEAF, "aside1", asid));
    yes("vae2 spares a guest's", OUTLASTS(LEAF, "vae2", page));
}

static void counters(void) {
    u64 ten = CODE(".rept 9\nnop\n.endr");
    WR(pmevtyper0_el0, 8), WR(pmevtyper1_el0, 8 | BIT(31)), WR(pmevtyper2_el0, 0x11), WR(pmevtyper3_el0, BIT(27));
    WR(pmcntenset_el0, BIT(31) | 15), WR(pmcr_el0, 7);
    run(EL1H, ten, 0, 0);
    eq("instructions at EL1", RD(pmevcntr0_el0), 10);
    eq("a filter leaves them out", RD(pmevcntr1_el0), 0);
    yes("both counters of cycles agree", RD(pmccntr_el0) == RD(pmevcntr2_el0) && RD(pmccntr_el0) >= 5);
    WR(pmswinc_el0, 8 | 1); eq("software's increment", RD(pmevcntr3_el0) << 8 | RD(pmevcntr0_el0), 0x10a);

    R32(GICD + 0x100) = 1 << 23, R32(GICD) = 1, R32(GICC + 4) = 0xf0, R32(GICC) = 1;
    WR(hcr_el2, RW | BIT(4)), WR(pmintenset_el1, 1), WR(pmevcntr0_el0, -1000);
    run(EL1H, CODE("1: add x0,x0,#2\nb 1b"), 0, 0);
    eq("an overflow interrupts", T.slot << 16 | R32(GICC + 12) << 8 | RD(pmovsclr_el0), 0x91701);
    yes("within a cycle", T.x0 == 1000 || T.x0 == 1002);
}

int main(void) {
    alignment(), traps(), stale_entries(), counters();
    return done(0);
}
