/* Each control that traps an instruction, to EL2 or to EL1. */
#include "a64.h"

#define RW BIT(31)
#define TRAPPED 0x18

/* The instruction runs at EL1 until the bit is set, and then traps to EL2 with this class. */
#define TRAP(control, base, bit, instruction, class) do { \
    u64 code_ = CODE(instruction); \
    WR(control, base); u64 before_ = run(EL1H, code_, scratch, 0); \
    WR(control, (base) ^ BIT(bit)); u64 after_ = run(EL1H, code_, scratch, 0); \
    WR(control, base); \
    eq(#control " bit " #bit ", " instruction, before_ == END && T.elr == T.pc ? EC(after_) : 99, class); \
} while (0)
#define HCR(bit, instruction) TRAP(hcr_el2, RW, bit, instruction, TRAPPED)
#define MDCR(bit, instruction) TRAP(mdcr_el2, 4, bit, instruction, TRAPPED)

/* The instruction traps from EL0 to EL1 until the bit is set, and then reaches the `hvc`, which is undefined. */
#define OPENS(control, base, bit, instruction) do { \
    u64 code_ = CODE(instruction); \
    WR(control, base); run(EL0, code_, scratch, 0); u64 before_ = T.x1; \
    WR(control, (base) | BIT(bit)); run(EL0, code_, scratch, 0); \
    WR(control, base); \
    eq(#control " bit " #bit ", " instruction, T.x1 == UNDEFINED ? EC(before_) : 99, TRAPPED); \
} while (0)

static u64 buffer[16] __attribute__((aligned(64))), scratch;

static void of_hcr(void) {
    HCR(16, "mrs x1,revidr_el1"); HCR(16, "mrs x1,aidr_el1");
    HCR(17, "mrs x1,ctr_el0"); HCR(17, "mrs x1,ccsidr_el1"); HCR(17, "mrs x1,clidr_el1"); HCR(17, "msr csselr_el1,xzr");
    HCR(18, "mrs x1,id_aa64pfr0_el1"); HCR(18, "mrs x1,id_aa64mmfr2_el1"); HCR(18, "mrs x1,s3_0_c0_c7_7");
    HCR(21, "mrs x1,actlr_el1");
    HCR(22, "dc cisw,xzr"); HCR(23, "dc civac,x0"); HCR(23, "dc ivac,x0");
    HCR(24, "ic iallu"); HCR(24, "dc cvau,x0"); HCR(24, "ic ivau,x0");
    HCR(25, "tlbi vmalle1"); HCR(25, "tlbi vae1is,x0");
    HCR(26, "msr ttbr0_el1,x0"); HCR(26, "msr ttbr1_el1,x0"); HCR(26, "msr tcr_el1,xzr"); HCR(26, "msr mair_el1,xzr");
    HCR(26, "msr esr_el1,xzr"); HCR(26, "msr far_el1,xzr"); HCR(26, "msr contextidr_el1,xzr"); HCR(26, "msr amair_el1,xzr");
    HCR(30, "mrs x1,sctlr_el1"); HCR(30, "mrs x1,ttbr0_el1"); HCR(30, "mrs x1,afsr0_el1");
    HCR(35, "mrs x1,lorc_el1"); HCR(36, "mrs x1,erridr_el1");

    WR(hcr_el2, RW | BIT(26));
    eq("a trapped write in full", run(EL1H, CODE("msr sctlr_el1,x5"), 0, 0), SYSREG(3, 0, 1, 0, 0, 5, 0));
    eq("TVM leaves reads alone", run(EL1H, CODE("mrs x1,sctlr_el1"), 0, 0), END);
    WR(hcr_el2, RW | BIT(28));
    eq("TDZ", run(EL1H, CODE("dc zva,x0"), scratch, 0), SYSREG(1, 3, 7, 4, 1, 0, 0));
    run(EL1H, CODE("mrs x1,dczid_el0"), 0, 0); eq("shows in DCZID", T.x1, 0x14);
    WR(hcr_el2, RW | BIT(13)); eq("TWI", run(EL1H, CODE("wfi"), 0, 0), 0x07e00000);
    WR(hcr_el2, RW | BIT(19)); eq("TSC", run(EL1H, CODE("smc #7"), 0, 0), 0x5e000007);
    yes("returns to the smc", T.elr == T.pc);
    WR(hcr_el2, RW | BIT(29)); eq("HCD", run(EL2H, CODE(""), 0, 0), UNDEFINED);
    WR(hcr_el2, RW | BIT(27)); eq("TGE takes svc to EL2", run(EL0, CODE("svc #3"), 0, 0), 0x56000003);
    eq("and forbids a return to EL1", EC(run(EL1H, CODE(""), 0, 0)), 0x0e);
    WR(hcr_el2, RW);
}

static void of_others(void) {
    WR(cpacr_el1, 3 << 20);
    TRAP(cptr_el2, 0x33ff, 10, "fmov d0,x0", 7); TRAP(cptr_el2, 0x33ff, 10, "mrs x1,fpcr", 7);
    TRAP(cptr_el2, 0x33ff, 10, "ld1 {v0.16b},[x0]", 7); TRAP(cptr_el2, 0x33ff, 10, "str q0,[x0]", 7);
    TRAP(cptr_el2, 0x33ff, 31, "mrs x1,cpacr_el1", TRAPPED);
    WR(cptr_el2, 0x37ff); eq("TFP at EL2 itself", run(EL2H, CODE("fmov d0,x0"), 0, 0), 0x1fe00000);
    WR(cpacr_el1, 0); run(EL1H, CODE("fmov d0,x0"), 0, 0); eq("CPACR comes first", T.x1, 0x1fe00000);
    WR(cptr_el2, 0x33ff);

    TRAP(cnthctl_el2, 3, 0, "mrs x1,cntpct_el0", TRAPPED); TRAP(cnthctl_el2, 3, 1, "mrs x1,cntp_ctl_el0", TRAPPED);
    MDCR(6, "mrs x1,pmccntr_el0"); MDCR(6, "msr pmintenclr_el1,xzr");
    MDCR(9, "mrs x1,mdscr_el1"); MDCR(9, "msr dbgbvr0_el1,xzr"); MDCR(10, "msr oslar_el1,xzr"); MDCR(11, "mrs x1,mdrar_el1");
    MDCR(8, "mrs x1,mdscr_el1");
    WR(mdcr_el2, 4 | BIT(8)); eq("TDE takes brk to EL2", run(EL1H, CODE("brk #9"), 0, 0), 0xf2000009);
    WR(mdcr_el2, 4);
}

static void at_el0(void) {
    OPENS(sctlr_el1, SCTLR_BASE, 9, "mrs x1,daif"); OPENS(sctlr_el1, SCTLR_BASE, 9, "msr daifset,#2");
    OPENS(sctlr_el1, SCTLR_BASE, 15, "mrs x1,ctr_el0");
    OPENS(sctlr_el1, SCTLR_BASE, 26, "dc cvau,x0"); OPENS(sctlr_el1, SCTLR_BASE, 26, "ic ivau,x0");
    OPENS(cntkctl_el1, 0, 0, "mrs x1,cntpct_el0"); OPENS(cntkctl_el1, 0, 1, "mrs x1,cntfrq_el0");
    OPENS(cntkctl_el1, 0, 8, "mrs x1,cntv_ctl_el0"); OPENS(cntkctl_el1, 0, 9, "mrs x1,cntp_cval_el0");
    OPENS(pmuserenr_el0, 0, 0, "mrs x1,pmcr_el0"); OPENS(pmuserenr_el0, 0, 1, "msr pmswinc_el0,xzr");
    OPENS(pmuserenr_el0, 0, 2, "mrs x1,pmccntr_el0"); OPENS(pmuserenr_el0, 0, 3, "mrs x1,pmevcntr0_el0");
    run(EL0, CODE("dc zva,x0"), scratch, 0); eq("DZE", T.x1, SYSREG(1, 3, 7, 4, 1, 0, 0));
    run(EL0, CODE("wfi"), 0, 0); eq("nTWI", T.x1, 0x07e00000);
    run(EL0, CODE("tlbi vmalle1"), 0, 0); eq("tlbi is undefined", T.x1, UNDEFINED);
    run(EL1H, CODE("tlbi alle2"), 0, 0); eq("as EL2's is at EL1", T.x1, UNDEFINED);
}

int main(void) {
    scratch = (u64)buffer;
    of_hcr(), of_others(), at_el0();
    return done(0);
}
