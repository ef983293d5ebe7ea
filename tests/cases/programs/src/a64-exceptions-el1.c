/* Synchronous exceptions at EL1: vector, syndrome, return address and saved state. */
#include "a64.h"
int main(void) {
    eq("starts at EL1", RD(CurrentEL), 4);
    eq("svc", run(EL1H, CODE("svc #0xbeef"), 0, 0), 0x5600beef);
    eq("returns behind it", T.elr - T.pc, 4);
    eq("vector with SP_EL1", T.slot, 4);
    run(EL1T, CODE(""), 0, 0); eq("vector with SP_EL0", T.slot, 0);
    run(0x90000000, CODE(""), 0, 0); eq("vector from EL0", T.slot, 8);
    eq("flags and masks are saved", T.spsr & 0xf00003df, 0x90000000);
    eq("all masks are set on entry", RD(daif), 0x3c0);
    WR(sp_el0, 0x1230);
    run(EL1H, CODE("msr spsel,#0\nmov x0,sp"), 0, 0); eq("SPSel picks the other stack", T.x0, 0x1230);
    eq("brk", run(EL0, CODE("brk #0x123"), 0, 0), 0xf2000123);
    eq("returns to it", T.elr - T.pc, 0);
    eq("udf", run(EL1H, CODE(".inst 0"), 0, 0), UNDEFINED);
    eq("EL1 register at EL0", run(EL0, CODE("mrs x0,sctlr_el1"), 0, 0), UNDEFINED);
    eq("EL2 register at EL1", run(EL1H, CODE("mrs x0,hcr_el2"), 0, 0), UNDEFINED);
    eq("eret at EL0", run(EL0, CODE("eret"), 0, 0), UNDEFINED);
    eq("write to TPIDRRO at EL0", run(EL0, CODE("msr tpidrro_el0,x0"), 0, 0), UNDEFINED);
    eq("DAIF at EL0 without UMA", run(EL0, CODE("mrs x3,daif"), 0, 0), SYSREG(3, 3, 4, 2, 1, 3, 1));
    u64 fp = CODE("fmov d0,x0");
    WR(cpacr_el1, 0); eq("FP switched off", EC(run(EL1H, fp, 0, 0)), 7);
    WR(cpacr_el1, 1 << 20); eq("FP on for EL1", run(EL1H, fp, 0, 0), END);
    eq("but not for EL0", EC(run(EL0, fp, 0, 0)), 7);
    u64 odd = CODE("nop") + 2;
    eq("branch to a misaligned address", run(EL1H, CODE("br x0"), odd, 0), 0x8a000000);
    yes("ELR and FAR hold the target", T.elr == odd && T.far == odd);
    eq("eret to a higher level", run(EL2H, CODE("nop"), 0, 0), 0x3a000000);
    eq("sets PSTATE.IL", T.spsr >> 20 & 1, 1);
    static u64 word[2];
    eq("misaligned exclusive", ABORT(run(EL1H, CODE("ldxr x1,[x0]"), (u64)word + 4, 0)), 0x2521);
    run(EL1H, CODE("hvc #0"), 0x84000000, 0);
    yes("PSCI is 0.2 or later", (int)T.x0 >= 2);
    run(EL1H, CODE("hvc #0"), 0x8400001f, 0);
    eq("unknown PSCI call", (u32)T.x0, 0xffffffff);
    return done(3);
}
