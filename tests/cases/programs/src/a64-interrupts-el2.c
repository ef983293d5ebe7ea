/* The GIC's priorities and groups, routing to EL1 and EL2, and the three virtual interrupts. */
#include "a64.h"

#define RW BIT(31)
enum { IAR = GICC + 0xc, EOIR = GICC + 0x10, RPR = GICC + 0x14, HPPIR = GICC + 0x18, NONE = 1023, OPEN = 5 };

static void raise(int id, int priority) {
    R8(GICD + 0x400 + id) = priority;
    R32(GICD + 0x100 + id / 32 * 4) = R32(GICD + 0x200 + id / 32 * 4) = 1u << id % 32;
    DO("dsb sy");
}

static void finish(void) { R32(EOIR) = R32(IAR); }

static void priorities(void) {
    raise(50, 0x80), raise(41, 0x40), raise(40, 0x40);
    eq("the most urgent, then the lowest number", R32(HPPIR), 40);
    R32(GICC + 4) = 0x40; eq("the mask holds back its own priority", R32(IAR), NONE);
    R32(GICC + 4) = 0xf0; eq("acknowledge", R32(IAR), 40);
    eq("it is active", R32(GICD + 0x304), 1 << 8);
    eq("and running", R32(RPR), 0x40);
    eq("an equal one does not preempt", R32(IAR), NONE);
    raise(60, 0x20); eq("a more urgent one does", R32(IAR), 60);
    R32(EOIR) = 60; eq("its end restores the priority", R32(RPR), 0x40);
    R32(GICC + 8) = 6; R32(EOIR) = 40; eq("the next", R32(IAR), 41);
    raise(60, 0x20); eq("within one group priority none preempts", R32(IAR), NONE);
    R32(EOIR) = 41; R32(GICC + 8) = 0; finish(); finish();
    eq("idle", R32(RPR) << 16 | R32(IAR), 0xff0000 | NONE);

    R32(GICC) = 1 | 1 << 9; raise(40, 0x40); finish(); raise(40, 0x40);
    eq("EOImode drops only the priority", R32(RPR) << 16 | R32(IAR), 0xff0000 | NONE);
    R32(GICC + 0x1000) = 40; R32(GICC) = 1; eq("until it is deactivated", R32(IAR), 40);
    R32(EOIR) = 40;
    R32(GICD + 0xf00) = 2 << 24 | 3; eq("an SGI to itself", R32(IAR), 3);
    R32(EOIR) = 3;
}

static void routing(void) {
    u64 wait = CODE("isb\nisb");
    raise(40, 0x40);
    run(OPEN, wait, 0, 0); eq("IRQ goes to EL1", T.x0, 5);
    eq("and never down from EL2", run(9, wait, 0, 0), END);
    WR(hcr_el2, RW | BIT(4)); run(9, wait, 0, 0); eq("with IMO to EL2", T.slot, 5);
    eq("where it can be masked", (run(EL2H, wait, 0, 0), T.slot), 4);
    R32(GICC) = 1 | 8; WR(hcr_el2, RW); eq("group 0 can be FIQ", RD(isr_el1), 0x40);
    run(OPEN, wait, 0, 0); eq("which goes to EL1", T.x0, 6);
    WR(hcr_el2, RW | BIT(3)); run(EL1H, wait, 0, 0); eq("with FMO to EL2", T.slot, 10);
    R32(GICD + 0x84) = 1 << 8; eq("group 1 needs its own enable", RD(isr_el1), 0);
    R32(GICD) = 3; R32(GICC) = 3 | 8; eq("and is IRQ", RD(isr_el1), 0x80);
    eq("AckCtl guards it", R32(IAR), 1022);
    R32(GICC) = 7; finish();
}

static void virtual_interrupts(void) {
    u64 wait = CODE("isb\nisb"), routes = RW | 7 << 3;
    WR(hcr_el2, RW | BIT(7)); eq("VI needs IMO", run(OPEN, wait, 0, 0), END);
    WR(hcr_el2, routes | BIT(7)); run(OPEN, wait, 0, 0); eq("virtual IRQ", T.x0, 5);
    run(0, wait, 0, 0); eq("from EL0", T.x0, 9);
    run(EL1H, CODE("wfi\nmrs x0,isr_el1"), 0, 0); eq("masked, it shows and ends wfi", T.x0, 0x80);
    WR(hcr_el2, routes | BIT(6)); run(OPEN, wait, 0, 0); eq("virtual FIQ", T.x0, 6);
    WR(vsesr_el2, 0x1234); WR(hcr_el2, routes | BIT(8)); run(OPEN, wait, 0, 0); eq("virtual SError", T.x0, 7);
    eq("with its syndrome", T.x1, 0xbe001234);
    eq("taking it clears VSE", RD(hcr_el2), routes);
    WR(hcr_el2, routes | BIT(8)); run(EL1H, CODE("esb\nmrs x0,disr_el1"), 0, 0); eq("esb defers it", T.x0, 0x80001234);
    raise(40, 0x40); WR(hcr_el2, routes | BIT(7)); run(OPEN, wait, 0, 0); eq("a physical one comes first", T.slot, 9);
    finish();
}

int main(void) {
    R32(GICD) = 1, R32(GICC + 4) = 0xf0, R32(GICC) = 1;
    priorities(), routing(), virtual_interrupts();
    return done(0);
}
