/* EL2's own translation; then VHE: redirected names, two halves, applications, PAN, timers and a guest. */
#include "a64_tables.h"

#define RW BIT(31)
#define HOST (RW | BIT(34) | BIT(27))
#define SVC 0x56000000UL

static void without_vhe(void) {
    WR(mair_el2, MAIR), WR(tcr_el2, 0x80813519), WR(ttbr0_el2, root), WR(sctlr_el2, 0x30c51835);
    R64(leaves) = (u64)pages[0] | LEAF | USER | PXN;
    DO("dsb sy");
    eq("EL2 has no user pages and no PXN", fetch(EL2H, WINDOW), END);
    eq("and one half", ABORT(load(EL2H, UPPER + WINDOW)), 0x2504);
    R64(leaves) = (u64)pages[1] | LEAF | UXN;
    SYS("tlbi vae2", WINDOW >> 12);
    eq("vae2", (load(EL2H, WINDOW), T.x1), 0x2222);
    eq("XN", ABORT(fetch(EL2H, WINDOW)), 0x210f);
    SYS("at s1e2r", WINDOW); yes("at s1e2r", (RD(par_el1) & 0xfffffff001) == (u64)pages[1]);
    WR(sctlr_el2, 0x30c50830); DO("tlbi alle2\ndsb sy\nisb");
}

static void names(void) {
    WR(far_el1, 0x111), WR(far_el12, 0x222);
    yes("an EL1 name is EL2's register", RD(far_el2) == 0x111 && RD(far_el12) == 0x222);
    WR(contextidr_el1, 7); eq("CONTEXTIDR", RD(contextidr_el2), 7);
    WR(cpacr_el1, 3 << 20); eq("CPACR is CPTR", RD(cptr_el2), 3 << 20);
    WR(cntkctl_el1, 0x303); eq("CNTKCTL is CNTHCTL", RD(cnthctl_el2), 0x303);
    WR(cntp_cval_el0, 5), WR(cntp_cval_el02, 6), WR(cntv_cval_el0, 7);
    eq("the timers", RD(cnthp_cval_el2) << 8 | RD(cntp_cval_el02) << 4 | RD(cnthv_cval_el2), 0x567);
    WR(cntvoff_el2, BIT(50)); yes("the host's count has no offset", RD(cntvct_el0) < BIT(40));
    WR(tpidr_el1, 9); yes("TPIDR_EL1 is itself", RD(tpidr_el2) != 9);
}

static void applications(void) {
    start_mmu();
    yes("the kernel's set-up has turned EL2's MMU on", RD(sctlr_el2) & 1 && !(RD(sctlr_el12) & 1));
    map(LEAF | USER);
    eq("it has an upper half", (load(EL2H, UPPER + WINDOW), T.x1), 0x1111);
    eq("svc comes to EL2", run(EL0, CODE("ldr x1,[x0]\nsvc #0"), WINDOW, 0), SVC);
    eq("PAN", ABORT(load(EL2H | BIT(22), WINDOW)), 0x250f);
    DO("msr pan,#0"); map(LEAF);
    eq("EL0's aborts too", ABORT(load(EL0, WINDOW)), 0x240f);
    eq("ldtr has EL0's rights", ABORT(run(EL2H, CODE("ldtr x1,[x0]"), WINDOW, 0)), 0x250f);
    SYS("at s1e0r", WINDOW); eq("at is for the host", RD(par_el1), 0x81f);
    WR(cpacr_el1, 1 << 20); eq("CPTR keeps EL0 from the FPU", run(EL0, CODE("fmov d0,x0"), 0, 0), 0x1fe00000);
    WR(cntkctl_el1, 0); eq("CNTHCTL from the counter", EC(run(EL0, CODE("mrs x0,cntvct_el0"), 0, 0)), 0x18);
    eq("SCTLR_EL2 from the caches", EC(run(EL0, CODE("mrs x0,ctr_el0"), 0, 0)), 0x18);
    WR(sctlr_el1, SCTLR_ON & ~BIT(23)); run(EL0, CODE("svc #0"), 0, 0); eq("its SPAN sets PAN", RD(pan), BIT(22));
    DO("msr pan,#0");
}

static void guest(void) {
    WR(hcr_el2, HOST & ~BIT(27));
    run(EL1H, CODE("mrs x0,sctlr_el1\nmrs x1,CurrentEL"), 0, 0);
    yes("a guest has its own registers", T.x0 == SCTLR_BASE && T.x1 == 4);
    eq("and its own EL0", run(EL0, CODE("svc #0"), 0, 0), GUEST);
    eq("ldtr is then EL2's own", run(EL2H, CODE("ldtr x1,[x0]"), WINDOW, 0), END);
    eq("CNTHCTL has moved its bits", EC(run(EL1H, CODE("mrs x0,cntpct_el0"), 0, 0)), 0x18);
    WR(cnthctl_el2, BIT(10)); eq("to 10 and 11", run(EL1H, CODE("mrs x0,cntpct_el0"), 0, 0), END);
}

int main(void) {
    make_tables();
    without_vhe();
    WR(hcr_el2, HOST);
    names(), applications(), guest();
    return done(0);
}
