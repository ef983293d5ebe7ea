/* What the AArch64 guests share. EL is the level that a guest starts at. */
#include "check.h"

#define R8(a) (*(volatile u8 *)(u64)(a))
#define R32(a) (*(volatile u32 *)(u64)(a))
#define R64(a) (*(volatile u64 *)(u64)(a))
#define BIT(n) (1UL << (n))
#define UART 0x09000000UL
#define GICD 0x08000000UL
#define GICC 0x08010000UL

static void out(char c) {
    while (R32(UART + 0x18) & 0x20) {}
    R32(UART) = c;
}

#define DO(s) ({ __asm__ volatile(s ::: "memory"); })
#define RD(r) ({ u64 v_; __asm__ volatile("isb\nmrs %0," #r : "=r"(v_) :: "memory"); v_; })
#define WR(r, v) ({ __asm__ volatile("msr " #r ",%0\nisb" :: "r"((u64)(v)) : "memory"); })
#define SYS(s, v) ({ __asm__ volatile("dsb sy\n" s ",%0\ndsb sy\nisb" :: "r"((u64)(v)) : "memory"); })

#if EL == 2
#define LEAVE "hvc #0"
#define END 0x5a000000UL
#else
#define LEAVE "svc #0"
#define END 0x56000000UL
#endif

/* The address of a few instructions followed by LEAVE, whose syndrome is END. */
#define CODE(s) ({ u64 p_; __asm__(".pushsection .text.probe,\"ax\"\n.balign 4\n9991:\n" s \
    "\n" LEAVE "\n.popsection\nadr %0,9991b" : "=r"(p_)); p_; })

/* run() does ERET to `pc` with `spsr`. The first exception to the start level fills T, and returns ESR. T.slot is the
   vector's offset over 0x80. In an EL2 guest, one taken to EL1 comes back as GUEST, with its slot in T.x0 and ESR_EL1
   in T.x1. */
enum { EL0 = 0x3c0, EL1T = 0x3c4, EL1H = 0x3c5, EL2H = 0x3c9, MASK_I = 0x80, GUEST = 0x5a0000e1 };
extern volatile struct { u64 elr, far, spsr, slot, x0, x1, pc, lr, sp; } T;
u64 run(u64 spsr, u64 pc, u64 x0, u64 x1);

#define UNDEFINED 0x02000000UL
#define EC(esr) ((esr) >> 26 & 63)
/* An abort in short: class << 8 | write << 6 | status code. */
#define ABORT(esr) ({ u64 e_ = (esr); EC(e_) << 8 | (e_ & 0x7f); })
#define SYSREG(op0, op1, n, m, op2, rt, read) \
    (0x62000000UL | op0 << 20 | op2 << 17 | op1 << 14 | n << 10 | rt << 5 | m << 1 | read)
#define SCTLR_BASE 0x30d00800UL
#define PAGE __attribute__((aligned(4096)))
